"""A table of results, for which one command runs many experiments."""
