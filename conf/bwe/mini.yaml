# The compact generator against six critics, in minutes on a CPU. It learns any
# cut-off up to 6 kHz, and is validated and tested on 4 -> 16 kHz.
fs: 16000
segment_size: 12288
degradation: random_channel
degradation_conf: {cutoffs: [900, 6000], common_rates: [4000, 4000, 8000]}
eval_degradation: fixed_rate
eval_degradation_conf: {input_fs: 4000}
augmentation_conf: {speed: 0.1, equaliser_db: 2.0}

generator: cisbwe_compact
generator_conf: {hop: 192, bands: 56, width: 64}
losses: {envelope: 1.0, transients: 0.5, loudness: 4.0, harmonics: 2.0, overshoot: 1.0}
critics:
  - {name: mrld, weight: 0.002, samples: 2048}
  - {name: msdfa, weight: 0.002, samples: 2048}
  - {name: mrad, weight: 0.01, samples: 2048, conf: {channels: 16}}
  - {name: mrpd, weight: 0.01, samples: 2048, conf: {channels: 16}}
  # In so few steps, it is these two that give the added band the texture of speech.
  - {name: frames, weight: 0.15, matching: 2}
  - {name: patches, weight: 0.4, matching: 2}
model_conf: {level_critics: true}

optim: adamw
optim_conf: {lr: 2.0e-3, betas: [0.9, 0.98], fused: true}
scheduler: exponentiallr
scheduler_conf: {gamma: 0.8}
optim2: adamw
optim2_conf: {lr: 1.5e-3, betas: [0.8, 0.99], fused: true}
grad_clip: 2

batch_size: 8
shuffle_within_batch: true
num_iters_per_epoch: 80
max_epoch: 8
num_workers: 0
log_interval: 20
