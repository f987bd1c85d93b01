"""WebNN's operators, one module to a family."""
