"""From names to results. Start with score.py."""
