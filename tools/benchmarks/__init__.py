"""The cases that tools/benchmark.py runs. Each times a feature beside its baseline."""
