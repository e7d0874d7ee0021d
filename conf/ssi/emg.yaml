# The published EMG model: ResBlocks and a Transformer of width 768. Needs a GPU.
emg_conf: {fs: 2048, channels: 8, mains: 50}
emg_encoder: emg_transformer
augmentation_conf: {flip: true}

optim: adamw
optim_conf: {lr: 5.0e-4, weight_decay: 1.0e-7}
scheduler: warmupreducelronplateau
scheduler_conf: {warmup_steps: 500, factor: 0.5, patience: 5}

batch_type: length
batch_bins: 22000 # Frames: about 256 s.
max_epoch: 80
num_workers: 4

use_tf32: true
cudnn_deterministic: false # No cudnn_benchmark: it would search anew for every length.
