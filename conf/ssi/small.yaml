# EMG and video with small encoders, which learn on a CPU.
emg_conf: {fs: 2048, channels: 8, mains: 50}
video_conf: {crop: face, fps: 25, size: 48}
emg_encoder: emg_branchformer
emg_encoder_conf:
  width: 128
  block_widths: [16, 32, 48, 64]
  spectrum_size: 32
  layers: 3
  heads: 2
  hidden: 384
  kernel: 9
video_encoder: small_lip_branchformer
label_conf: {states: 3}
guided_mel: true
augmentation_conf: {mask_seconds: 0.1, speed: 0.1, emg_gain_db: 1.5, flip: true}
model_conf: {stream_dropout: 0.15}

optim: adamw
optim_conf: {lr: 2.0e-3, betas: [0.9, 0.98], weight_decay: 0.1, fused: true}
scheduler: cosineannealinglr
scheduler_conf: {T_max: 60}

batch_type: sorted
batch_size: 8
max_epoch: 60
num_workers: 0
