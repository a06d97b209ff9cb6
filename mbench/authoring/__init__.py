"""For those who write plugins: a new package, and checks of the contracts."""
