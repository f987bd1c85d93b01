"""A TOML document as text that people can review."""

import tomlkit


def as_toml(document: tomlkit.TOMLDocument) -> str:
    """Names come from other machines, and tomlkit leaves in them what could hide or reorder a line."""
    text = document.as_string()
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text)
