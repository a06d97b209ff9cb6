"""Simulations that check mbench's intervals and tests. Run `python -m calibration`."""
