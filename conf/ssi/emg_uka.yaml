# A small EMG model for EMG-UKA's six channels.
base: small.yaml
emg_conf: {fs: 600, channels: 6}
video_conf: null
video_encoder: null
emg_encoder_conf: {layers: 4, dropout: 0.2}
augmentation_conf: {mask_seconds: 0.2, speed: 0.15, emg_gain_db: 2.0, emg_mixing: 0.05}
model_conf: {phone_weight: 4.0}
scheduler_conf: {T_max: 80}
max_epoch: 80
best_model_criterion: [[valid, mel_distance, min]]
