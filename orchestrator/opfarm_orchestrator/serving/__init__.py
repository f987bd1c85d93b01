"""The served farm: its HTTP API, its broker and its members."""
