"""From a graph to a Python function of JAX calls. It may use `jax`, `jnp`, `lax`, `np`, `inf` and `nan`."""
