"""Adding a machine to a farm, and keeping its worker running."""
