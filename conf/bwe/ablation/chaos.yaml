# The two chaos critics, at all their published scales. Each pulls on the generator's weights
# about as hard as the reconstruction losses do.
base: no_critics.yaml
critics:
  - {name: mrld, weight: 0.05, samples: 4096}
  - {name: msdfa, weight: 0.1, samples: 8192, conf: {map_size: 6}}
