# Noisy 4 kHz speech to clean 16 kHz speech. Set NOISE to a folder of noise recordings.
base: cisbwe_16k.yaml
noise_snrs: [-10, -5, 0, 5, 10]
