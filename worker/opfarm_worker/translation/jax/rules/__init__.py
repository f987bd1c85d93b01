"""A rule gives the source of the JAX call that computes one step. Each module has a table of them."""
