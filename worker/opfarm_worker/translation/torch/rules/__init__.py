"""A module for each family of operators, with their rules in its `RULES`."""
