# The small HiFTNet on your own recordings, in about an hour of one core.
base: hiftnet_small.yaml
model_conf: {warm_up_steps: 1500}
optim_conf: {lr: 2.0e-3}
scheduler_conf: {T_max: 10}
scheduler2_conf: {T_max: 10}
num_iters_per_epoch: 500
max_epoch: 10
