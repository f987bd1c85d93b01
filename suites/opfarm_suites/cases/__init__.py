"""Cases and suites: what is to be computed, on which inputs."""
