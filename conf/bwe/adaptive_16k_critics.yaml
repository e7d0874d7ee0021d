# The bundled model's lattice, second phase: texture, against four critics.
base: adaptive_16k.yaml
losses: # High up, where the ear resolves no harmonics, accuracy counts for more than texture.
  envelope: {3000: 1.0, 5000: 1.5}
  transients: 0.5
  loudness: 4.0
  harmonics: {400: 12.0, 500: 2.0, 3500: 2.0, 5500: 6.0}
  overshoot: {400: 4.0, 500: 1.0} # A bass that is too loud booms.
critics:
  - {name: frames, weight: 0.15, matching: 2}
  - {name: patches, weight: 0.25, matching: 2}
  - {name: mrld, weight: 0.01, samples: 1024, conf: {windows: [64]}}
  - {name: msdfa, weight: 0.01, samples: 4096, conf: {scales: [200], map_size: 4}}
model_conf: {critic_samples: 12288, level_critics: true}

optim_conf: {lr: 1.5e-3, betas: [0.85, 0.98]}
optim2_conf: {lr: 1.0e-3, betas: [0.8, 0.99], fused: true}
scheduler: cosineannealinglr
scheduler_conf: {T_max: 8, eta_min: 6.0e-4}
max_epoch: 6
