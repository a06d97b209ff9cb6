"""Published recordings of people who hear or read running text."""
