# The second phase without the chaos critics, for the ablation.
base: compact_48k_critics.yaml
critics:
  - {name: mrad, weight: 0.05, conf: {channels: 16, exponent: 0.3}}
  - {name: mrpd, weight: 0.02, conf: {channels: 16}}
