# A small EMG model for the six channels of EMG-UKA, and for any corpus of under an hour.
base: small.yaml
emg_conf: {fs: 600, channels: 6}
video_conf: null
video_encoder: null
emg_encoder: emg_convolutional
augmentation_conf: {mask_seconds: 0.35, speed: 0.25, emg_gain_db: 1.2, emg_mixing: 0.03, flip: false}
model_conf: {phone_weight: 4.0}
optim_conf: {lr: 5.0e-3, weight_decay: 0.2}
grad_clip: 5
batch_type: unsorted
shuffle_within_batch: true
scheduler_conf: {T_max: 150}
max_epoch: 150
best_model_criterion: [[valid, mel_distance, min]]
