# The published model, 8 -> 48 kHz.
base: cisbwe_16k.yaml
fs: 48000
degradation_conf: {input_fs: 8000}
