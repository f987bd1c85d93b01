"""Running the cases of one job on one target."""
