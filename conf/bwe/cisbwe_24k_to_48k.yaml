# The published model, 24 -> 48 kHz.
base: cisbwe_16k.yaml
fs: 48000
degradation_conf: {input_fs: 24000}
