# The baseline, AP-BWE, with its own critics, 4 -> 16 kHz.
base: cisbwe_16k.yaml
generator: ap_bwe
critics:
  - {name: mpd, weight: 1.0}
  - {name: mrad, weight: 0.1}
  - {name: mrpd, weight: 0.1}
