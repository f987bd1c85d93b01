"""The right answer to a case, and how far from it is still right."""
