"""A whole grid of trainings and scores, from one file."""
