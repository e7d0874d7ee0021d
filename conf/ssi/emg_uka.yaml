# A small EMG model for the six channels of EMG-UKA.
base: quick.yaml
# These recordings show no hum and little drift, and the network reads them better unfiltered.
emg_conf: {fs: 600, channels: 6, mains: null, high_pass: 0.3}
video_conf: null
video_encoder: null
emg_encoder_conf: {hidden: 256, dropout: 0.2}
model_conf: {phone_weight: 8.0}
augmentation_conf: {mask_seconds: 0.2, speed: 0.2, emg_gain_db: 1.2, emg_mixing: 0.03, flip: false}
optim_conf: {lr: 1.5e-2}
batch_size: 20
scheduler_conf: {T_max: 72}
max_epoch: 72
