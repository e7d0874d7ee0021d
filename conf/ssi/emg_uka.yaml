# A small EMG model for EMG-UKA's six channels.
base: small.yaml
emg_conf: {fs: 600, channels: 6}
video_conf: null
video_encoder: null
model_conf: {phone_weight: 4.0}
