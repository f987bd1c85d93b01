"""The notation in which generators write cases."""
