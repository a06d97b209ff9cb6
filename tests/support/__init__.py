"""Stand-ins for what cannot be downloaded or is too large to test with."""
