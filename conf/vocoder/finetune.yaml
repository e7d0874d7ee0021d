# Adapts any vocoder to your own audio: --recipe own_audio/vocoder1 --init_model VOCODER
base: hiftnet_small.yaml
generator: null # That of the starting model, as is the mel.
augmentation_conf: {speed: 0.05, equaliser_db: 0.0}
model_conf: {warm_up_steps: 0}
optim: adamw
optim_conf: {lr: 2.0e-4, betas: [0.8, 0.99], fused: true}
scheduler_conf: {T_max: 5, eta_min: 2.0e-5}
scheduler2_conf: {T_max: 5}
batch_size: 8
num_iters_per_epoch: 200
max_epoch: 5
