# The simulated corpus from EMG alone.
base: mini.yaml
video_encoder: null
