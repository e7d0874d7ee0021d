# The simulated corpus from video alone.
base: mini.yaml
emg_encoder: null
