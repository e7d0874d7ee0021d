# The spectrogram critics, and a narrow multi-period critic in place of the chaos critics. Its
# gradient is small, so its weight is large.
base: no_critics.yaml
critics:
  - {name: frames, weight: 0.1, matching: 2}
  - {name: patches, weight: 0.25, matching: 2}
  - {name: mpd, weight: 5.0, samples: 4096, conf: {max_channels: 64}}
