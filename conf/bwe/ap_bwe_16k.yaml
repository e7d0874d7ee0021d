# The baseline, AP-BWE, with its own critics, 4 -> 16 kHz.
base: cisbwe_16k.yaml
generator: ap_bwe
generator_conf: {initial_deviation: 0.02, norm_eps: 1.0e-6}
critics:
  - {name: mpd, weight: 1.0, conf: {last_kernel: 3, match_first_layer: false}}
  - {name: mrad, weight: 0.1}
  - {name: mrpd, weight: 0.1}
