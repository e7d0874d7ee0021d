# The published model, 2 -> 16 kHz.
base: cisbwe_16k.yaml
degradation_conf: {input_fs: 2000}
