"""Benchmarks of time and memory. `python -m speed` runs them."""
