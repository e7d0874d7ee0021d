"""Each feature timed beside its baseline. Run them with tools/benchmark.py."""
