# For the simulated corpus: both streams, in a few minutes.
base: small.yaml
video_conf: {crop: mouth, fps: 30, size: 24}
emg_encoder_conf: {width: 64, block_widths: [16, 32, 64], layers: 1, hidden: 128}
video_encoder_conf: {width: 64, layers: 1, hidden: 128}
scheduler_conf: {T_max: 40}
max_epoch: 40
