task: vocoder
format_version: 3
generator: hiftnet_spectral
generator_conf: {bands: 40, blocks: 6, corrections: 2, pitch_blocks: 4, pitch_width: 128,
  polishes: 20, subframes: 2, width: 192}
mel_conf: {fmax: 8000, fmin: 0, fs: 22050, hop: 256, n_fft: 1024, n_mels: 80}
