# Do the chaos critics help? The compact generator, from nothing, for 3,000 steps, on inputs at
# 4 and 8 kHz. The other configs in this folder add critics to this one, and change nothing else.
fs: 16000
segment_size: 12288
degradation: random_channel
degradation_conf: {cutoffs: [1800, 4000], common_rates: [4000, 8000], common: 1.0, telephone: 0.0}
eval_degradation: fixed_rate
eval_degradation_conf: {input_fs: 4000}
augmentation_conf: {speed: 0.1, equaliser_db: 2.0}

generator: cisbwe_compact
generator_conf: {hop: 192, bands: 56, width: 64}
losses: {envelope: 1.0, transients: 0.5, loudness: 4.0, harmonics: 2.0, overshoot: 1.0}
critics: []
model_conf: {level_critics: true}

optim: muon
optim_conf: {lr: 2.0e-3, betas: [0.85, 0.98], weight_decay: 0.05}
scheduler: cosineannealinglr
scheduler_conf: {T_max: 6, eta_min: 1.0e-4}
optim2: adamw
optim2_conf: {lr: 1.0e-3, betas: [0.8, 0.99], fused: true}
grad_clip: 2

batch_size: 12
shuffle_within_batch: true
num_iters_per_epoch: 500
max_epoch: 6
num_workers: 0
log_interval: 100
