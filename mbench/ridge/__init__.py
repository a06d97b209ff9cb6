"""The ridge engine, on plain arrays."""
