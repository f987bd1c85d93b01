"""Measuring outputs against the reference, with no opinion on them."""
