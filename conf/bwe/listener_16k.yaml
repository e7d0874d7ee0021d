# The bundled model's listener, first phase: it learns the band and the noise at 16 kHz.
base: adaptive_16k.yaml
segment_size: 38912
valid_segment_size: 63488
degradation_conf: {cutoffs: [900, 7000], common_rates: [4000, 8000, 8000, 8000], gentle: 0.12}
eval_degradation: null
scene_conf:
  reverberation: 0.15
  noise: 0.75
  snrs: [-3, 28]
  no_speech: 0.02
  codec: 0.1
  clipping: 0.06
  full_band: 0.2
  change: 0.12

losses: {band: 1.0, denoising: 30.0}
scheduler: cosineannealinglr
scheduler_conf: {T_max: 15, eta_min: 5.0e-4}
batch_size: 8
max_epoch: 12
best_model_criterion: [[valid, loss, min]]
