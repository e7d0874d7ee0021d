# The published model, 8 -> 16 kHz.
base: cisbwe_16k.yaml
degradation_conf: {input_fs: 8000}
