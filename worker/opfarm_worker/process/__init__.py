"""The child processes in which backends run, and their supervision."""
