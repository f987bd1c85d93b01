"""Other systems, emulated on an x86-64 Linux machine, on which a home can run the command."""
