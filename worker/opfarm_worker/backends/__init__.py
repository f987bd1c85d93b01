"""The built-in backends. Each declares itself in a `NAME.toml`, which `registry.Manifest` describes."""
