"""Blind listening tests: choosing the clips, writing the page, and pooling the answers."""
