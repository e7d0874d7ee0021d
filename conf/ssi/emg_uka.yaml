# A small EMG model for EMG-UKA's six channels.
base: small.yaml
emg_conf: {fs: 600, channels: 6}
video_conf: null
video_encoder: null
emg_encoder_conf: {layers: 4}
augmentation_conf: {mask_seconds: 0.05}
model_conf: {phone_weight: 4.0}
scheduler_conf: {T_max: 110}
max_epoch: 110
