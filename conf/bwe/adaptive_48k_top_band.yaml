# The bundled model's lattice, last phase. Few recordings reach far above 8 kHz, and the
# bands there are few and wide, so they are given more weight.
base: adaptive_48k.yaml
degradation_conf:
  common_rates: [4000, 4000, 4000, 8000, 8000, 8000, 16000, 22050, 24000]
  telephone: 0.2
  gentle: 0.07
critics:
  - {name: frames, weight: 0.2, matching: 2, conf: {size: 1536}}
  - {name: patches, weight: 0.35, matching: 2, conf: {size: 1536}}
  - {name: mrld, weight: 0.01, samples: 1024, conf: {windows: [64]}}
  - {name: msdfa, weight: 0.01, samples: 4096, conf: {scales: [200], map_size: 4}}
losses:
  envelope: {3000: 1.2, 5000: 1.7, 8000: 2.0, 14000: 5.0}
  transients: 0.5
  loudness: 4.0
  harmonics: {400: 15.0, 500: 3.0, 3500: 3.0, 5500: 8.0, 9000: 16.0}
  overshoot: {400: 5.0, 500: 1.2, 3500: 1.2, 4500: 3.0}

optim_conf: {lr: 1.5e-3}
scheduler_conf: {T_max: 17}
max_epoch: 17
keep_nbest_models: 17
