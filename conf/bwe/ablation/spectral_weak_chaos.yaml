# The spectrogram critics, and the chaos critics at a quarter of their weight.
base: no_critics.yaml
critics:
  - {name: frames, weight: 0.1, matching: 2}
  - {name: patches, weight: 0.25, matching: 2}
  - {name: mrld, weight: 0.0125, samples: 4096}
  - {name: msdfa, weight: 0.025, samples: 8192, conf: {map_size: 6}}
