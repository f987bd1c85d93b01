"""From a graph to a Python function of JAX calls, which may use `jax`, `jnp`, `lax`, `np`, `inf` and `nan`."""
