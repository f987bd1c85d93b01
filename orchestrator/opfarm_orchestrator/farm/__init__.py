"""A farm as its user drives it, whether it is local or served."""
