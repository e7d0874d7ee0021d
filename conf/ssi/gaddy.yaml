# The published EMG model, for Gaddy's amplifier and mains.
base: emg.yaml
emg_conf: {fs: 1000, mains: 60}
