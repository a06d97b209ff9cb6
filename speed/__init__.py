"""Benchmarks of time and memory. Run each from the repository root, as `python -m speed.NAME`."""
