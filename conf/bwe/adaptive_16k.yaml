# The bundled model's lattice, first phase: the envelope, at 16 kHz and with no critics.
# Set NOISE and ROOM to folders of noise recordings and of impulse responses.
fs: 16000
segment_size: 22528
degradation: random_channel
degradation_conf:
  cutoffs: [900, 6500]
  common_rates: [4000, 8000]
  common: 0.6
  telephone: 0.25
  gentle: 0.05
eval_degradation: random_channel
eval_degradation_conf: {cutoffs: [1900, 3900], common_rates: [4000, 8000], common: 1.0}
augmentation_conf: {speed: 0.12, equaliser_db: 2.0}
scene_conf:
  reverberation: 0.06
  noise: 0.2
  recorded_noise: true
  snrs: [3, 35]
  no_speech: 0.03
  codec: 0.12
  codecs: [amr, gsm, g726, opus, mp3, aac]
  clipping: 0.03

generator: cisbwe_adaptive
losses: {envelope: 1.0, transients: 0.5, loudness: 4.0, harmonics: 2.0, overshoot: 1.0}

optim: muon
optim_conf: {lr: 3.0e-3, betas: [0.9, 0.98], weight_decay: 0.05}
optim2: adamw
grad_clip: 2

batch_size: 12
shuffle_within_batch: true
num_iters_per_epoch: 500
max_epoch: 3
best_model_criterion: [[valid, reconstruction, min]]
num_workers: 0
log_interval: 100
