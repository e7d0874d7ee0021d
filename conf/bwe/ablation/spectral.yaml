# The two spectrogram critics. Each pulls on the generator's weights about as hard as the
# reconstruction losses do.
base: no_critics.yaml
critics:
  - {name: frames, weight: 0.1, matching: 2}
  - {name: patches, weight: 0.25, matching: 2}
