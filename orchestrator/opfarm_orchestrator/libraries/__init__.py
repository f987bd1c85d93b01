"""Published libraries and users' builds: which versions exist, and how their files reach a run."""
