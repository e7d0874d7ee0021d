# The published model without its two chaos critics.
base: cisbwe_16k.yaml
critics:
  - {name: mrad, weight: 0.1}
  - {name: mrpd, weight: 0.1}
