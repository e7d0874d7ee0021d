# The spectrogram critics and the chaos critics.
base: no_critics.yaml
critics:
  - {name: frames, weight: 0.1, matching: 2}
  - {name: patches, weight: 0.25, matching: 2}
  - {name: mrld, weight: 0.05, samples: 4096}
  - {name: msdfa, weight: 0.1, samples: 8192, conf: {map_size: 6}}
