"""A user's own table or array: what each column is for, and asking where that is unclear."""
