task: bwe
format_version: 3
generator: cisbwe_adaptive
generator_conf: {width: 128, blocks: 2, heads: 2, span: 32, future: 1, dropout: 0.0,
  listener_width: 128, listener_blocks: 2, bass: true}
fs: 48000
degradation: random_channel
degradation_conf:
  common_rates: [4000, 4000, 4000, 8000, 8000, 8000, 16000, 22050, 24000]
  common: 0.6
  telephone: 0.2
  gentle: 0.07
  cutoffs: [900, 16500]
