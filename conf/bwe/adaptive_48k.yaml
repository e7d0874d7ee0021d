# The bundled model's lattice, third phase: any cut-off to 48 kHz, against four critics.
base: adaptive_16k_critics.yaml
fs: 48000
segment_size: 67584
valid_segment_size: 96000
degradation_conf: {cutoffs: [900, 16500], common_rates: [4000, 8000, 8000, 16000, 22050, 24000]}
eval_degradation_conf: {cutoffs: [1900, 7700], common_rates: [4000, 8000, 16000]}
critics:
  - {name: frames, weight: 0.15, matching: 2, conf: {size: 1536}}
  - {name: patches, weight: 0.25, matching: 2, conf: {size: 1536}}
  - {name: mrld, weight: 0.01, samples: 1024, conf: {windows: [64]}}
  - {name: msdfa, weight: 0.01, samples: 4096, conf: {scales: [200], map_size: 4}}
model_conf: {critic_samples: 36864}
losses:
  envelope: {3000: 1.0, 5000: 1.5}
  transients: 0.5
  loudness: 4.0
  harmonics: {400: 12.0, 500: 2.0, 3500: 2.0, 5500: 6.0}
  overshoot: {400: 4.0, 500: 1.0, 3500: 1.0, 4500: 2.5, 8000: 2.5, 12000: 1.5}

optim_conf: {lr: 1.0e-3}
scheduler_conf: {T_max: 8, eta_min: 1.0e-4}
num_iters_per_epoch: 200
max_epoch: 8
keep_nbest_models: 8
