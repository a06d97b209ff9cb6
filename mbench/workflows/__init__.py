"""What a user asks for, from names to results."""
