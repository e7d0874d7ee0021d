# The published shape at a fraction of its width, for comparison with hiftnet_small.yaml.
base: hiftnet_small.yaml
generator: hiftnet
generator_conf: {upsample_initial_channel: 96, pitch_channels: [8, 16, 32, 64]}
segment_frames: 32
batch_size: 6
