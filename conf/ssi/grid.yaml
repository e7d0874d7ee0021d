# A small video model for GRID.
base: quick.yaml
emg_conf: null
emg_encoder: null
video_encoder_conf: {dropout: 0.15}
augmentation_conf: {mask_seconds: 0.12, speed: 0.15}
batch_size: 10
scheduler_conf: {T_max: 45}
max_epoch: 45
