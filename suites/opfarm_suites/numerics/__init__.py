"""Arithmetic on arrays: accurate sums, and values that carry an error."""
