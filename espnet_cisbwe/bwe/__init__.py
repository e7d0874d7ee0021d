"""Bandwidth extension: generators, critics, losses and training data."""
