task: bwe
format_version: 1
fs: 48000
generator: cisbwe_compact
generator_conf: {dropout: 0.05, formants: true}
degradation: random_channel
degradation_conf:
  cutoffs: [900, 16500]
  common_rates: [4000, 4000, 8000, 8000, 16000]
  telephone: 0.08
