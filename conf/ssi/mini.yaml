# For the simulated corpus: both streams, in about a minute.
base: quick.yaml
video_conf: {crop: mouth, fps: 30, size: 24}
emg_encoder_conf: {width: 64, hidden: 64, filters: 16, dilations: [1, 2], dropout: 0.1}
video_encoder_conf: {width: 64, channels: [8, 16, 32], view: [1, 1], dilations: [1, 2]}
guided_mel_conf: {width: 64, dilations: [1, 2], share: 0.5}
scheduler_conf: {T_max: 25}
max_epoch: 25
