"""Mel spectrograms, and ways back from them to sound."""
