"""Estimates with their errors, tests, ceilings and offsets."""
