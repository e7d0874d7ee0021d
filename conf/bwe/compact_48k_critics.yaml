# The bundled model's second phase: all four critics. Start it with --init_model.
base: compact_48k.yaml
generator_conf: null # That of the starting model.
critics:
  - {name: mrld, weight: 0.002}
  - {name: msdfa, weight: 0.002}
  - {name: mrad, weight: 0.05, conf: {channels: 16, exponent: 0.3}}
  - {name: mrpd, weight: 0.02, conf: {channels: 16}}
model_conf: {critic_samples: 16384}
optim_conf: {lr: 2.0e-4}
scheduler: exponentiallr
scheduler_conf: {gamma: 0.6}
optim2_conf: {lr: 1.0e-3, betas: [0.8, 0.99], fused: true}
num_iters_per_epoch: 200
max_epoch: 3
