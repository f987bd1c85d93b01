"""The Redis or Valkey server that carries jobs, and each worker's user on it."""
