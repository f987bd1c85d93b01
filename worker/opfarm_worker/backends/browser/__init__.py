"""Backends that run in a browser: this machine's own, or a guest's. `host` makes one."""
