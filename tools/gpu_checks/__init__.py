"""The checks that tools/check_gpu.py runs."""
