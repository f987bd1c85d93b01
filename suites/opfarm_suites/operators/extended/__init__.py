"""Operators that WebNN lacks. Any module here defines some, as its `FAMILY`."""
