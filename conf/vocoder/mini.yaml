# A narrower form of the small HiFTNet, in minutes on a CPU.
base: hiftnet_small.yaml
generator_conf: {width: 96, blocks: 3, pitch_width: 96, pitch_blocks: 2}
segment_frames: 48
model_conf: {warm_up_steps: 150, critic_samples: 6144}
optim_conf: {lr: 4.0e-3}
scheduler_conf: {T_max: 4}
scheduler2_conf: {T_max: 4}
batch_size: 8
num_iters_per_epoch: 50
max_epoch: 4
log_interval: 25
