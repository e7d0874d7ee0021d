# CIS-BWE as published, 4 -> 16 kHz: 33.5 M parameters with its critics. Needs a GPU.
fs: 16000
segment_size: 8000
trim_silence_db: 20
degradation: fixed_rate
degradation_conf: {input_fs: 4000, resampler: torchaudio}

generator: cisbwe
generator_conf: {initial_deviation: 0.02, norm_eps: 1.0e-6}
losses: {magnitude: 45, phase: 100, complex: 90, consistency: 90}
critics:
  - {name: mrld, weight: 0.1}
  - {name: msdfa, weight: 0.1}
  - {name: mrad, weight: 0.1}
  - {name: mrpd, weight: 0.1}

optim: adamw
optim_conf: {lr: 2.0e-4, betas: [0.8, 0.99], fused: true}
scheduler: exponentiallr
scheduler_conf: {gamma: 0.999}
optim2: adamw
optim2_conf: {lr: 2.0e-4, betas: [0.8, 0.99], fused: true}
scheduler2: exponentiallr
scheduler2_conf: {gamma: 0.999}
grad_clip: 10

batch_size: 16
shuffle_within_batch: true
# 500,000 steps on any corpus. An epoch is about one pass over VCTK.
num_iters_per_epoch: 2500
max_epoch: 200
keep_nbest_models: 3
num_workers: 4
log_interval: 50

use_tf32: true
cudnn_benchmark: true
cudnn_deterministic: false
