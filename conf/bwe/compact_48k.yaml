# The bundled model's first phase: any cut-off to 48 kHz, with no critics.
fs: 48000
segment_size: 63488
valid_segment_size: 96000
degradation: random_channel
degradation_conf:
  cutoffs: [900, 16500]
  common_rates: [4000, 4000, 8000, 8000, 16000]
  telephone: 0.08
augmentation_conf: {speed: 0.15, equaliser_db: 2.0}

generator: cisbwe_compact
generator_conf: {dropout: 0.05}
losses: {envelope: 1.0, overshoot: 7.0, peaks: 0.6, contrast: 2.5, stripes: 2.0}
model_conf: {bfloat16: true} # Set false on a CPU that lacks it.

optim: adamw
optim_conf: {lr: 2.0e-3, betas: [0.9, 0.98], weight_decay: 0.05, fused: true}
scheduler: onecyclelr
scheduler_conf: {max_lr: 2.0e-3, total_steps: 16000, pct_start: 0.02, cycle_momentum: false}
optim2: adamw
grad_clip: 2

batch_size: 8
shuffle_within_batch: true
num_iters_per_epoch: 500
max_epoch: 32
best_model_criterion: [[valid, reconstruction, min]]
num_workers: 0
log_interval: 100
