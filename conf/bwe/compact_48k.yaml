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
generator_conf: {dropout: 0.05, formants: true}
losses: # Some weights vary with frequency: a wrong guess is heard most low down.
  envelope: 1.0
  overshoot: {2000: 100, 4000: 56, 6000: 24, 9000: 8, 16000: 3.5}
  peaks: 0.45
  contrast: {2000: 1.6, 4500: 2.5, 7000: 0.8, 10000: 0}
  formants: {4500: 0, 7000: 3, 10000: 5}
  stripes: 2.0
  bins: {4000: 0, 6000: 0.06, 9000: 0.2}
model_conf: {bfloat16: true} # Set false on a CPU that lacks it.

optim: adamw
optim_conf: {lr: 2.0e-3, betas: [0.9, 0.98], weight_decay: 0.05, fused: true}
scheduler: cosineannealinglr
scheduler_conf: {T_max: 40}
optim2: adamw
grad_clip: 2

batch_size: 8
shuffle_within_batch: true
num_iters_per_epoch: 500
max_epoch: 40
best_model_criterion: [[valid, reconstruction, min]]
num_workers: 0
log_interval: 100
