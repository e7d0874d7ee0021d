# The bundled model's listener, second phase: the same at 48 kHz.
base: listener_16k.yaml
fs: 48000
segment_size: 96256
valid_segment_size: 192000
degradation_conf:
  cutoffs: [900, 16500]
  common_rates: [4000, 8000, 8000, 8000, 16000, 24000]
  gentle: 0.18
scene_conf: {full_band: 0.25}
losses: {band: 1.0, denoising: 45.0}
optim_conf: {lr: 2.0e-3}
scheduler_conf: {T_max: 8, eta_min: 2.0e-5}
max_epoch: 8
keep_nbest_models: 8
