# HiFTNet at its published size, against our critics. It needs a GPU.
generator: hiftnet
segment_frames: 96
gain_db: 6
perturbation_conf: {share: 0.25}

losses: {mel: 45.0}
critics:
  - {name: mpd, matching: 2}
  - {name: mrad, matching: 2}
  - {name: mrld, weight: 0.1}
  - {name: msdfa, weight: 0.1}
model_conf: {pitch_weight: 10.0, warm_up_steps: 5000}

optim: adamw
optim_conf: {lr: 2.0e-4, betas: [0.8, 0.99]}
scheduler: exponentiallr
scheduler_conf: {gamma: 0.997}
optim2: adamw
optim2_conf: {lr: 2.0e-4, betas: [0.8, 0.99]}
scheduler2: exponentiallr
scheduler2_conf: {gamma: 0.997}
grad_clip: 1000

batch_size: 16
shuffle_within_batch: true
num_iters_per_epoch: 1000
max_epoch: 500
num_workers: 4
log_interval: 100

use_tf32: true
cudnn_benchmark: true
cudnn_deterministic: false
