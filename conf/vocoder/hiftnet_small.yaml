# A small HiFTNet for the default mel and many speakers, in about six hours of one core.
generator: hiftnet_spectral
segment_frames: 64
gain_db: 10
augmentation_conf: {speed: 0.15, equaliser_db: 2.0}
perturbation_conf: {share: 0.5}

losses: {mel: 2.0, harmonics: 6.0, envelope: 1.0, transients: 1.0, contrast: 2.0, pulses: 2.0}
critics:
  - {name: frames, weight: 0.1, matching: 2, conf: {size: 768}}
  - {name: patches, weight: 0.2, matching: 2, conf: {size: 768}}
  - {name: mrld, weight: 0.01, samples: 1024, conf: {windows: [64]}}
  - {name: msdfa, weight: 0.01, samples: 4096, conf: {scales: [200], map_size: 4}}
model_conf: {pitch_weight: 0.5, warm_up_steps: 6000, critic_samples: 12288}

optim: muon
optim_conf: {lr: 1.5e-3, betas: [0.9, 0.98], weight_decay: 0.05}
scheduler: cosineannealinglr
scheduler_conf: {T_max: 36, eta_min: 5.0e-5}
optim2: adamw
optim2_conf: {lr: 7.0e-4, betas: [0.8, 0.99], fused: true}
scheduler2: cosineannealinglr
scheduler2_conf: {T_max: 36, eta_min: 5.0e-5}
grad_clip: 2

batch_size: 12
shuffle_within_batch: true
num_iters_per_epoch: 1000
max_epoch: 36
num_workers: 0
log_interval: 100
