"""Mel spectrograms, and the vocoders that turn them back into sound."""
