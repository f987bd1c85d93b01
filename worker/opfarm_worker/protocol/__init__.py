"""What a worker and its coordinator say to each other."""
