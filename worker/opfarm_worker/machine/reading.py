"""Reading a file or a program's output for a fact that may not be there."""

import os
import subprocess
from pathlib import Path


def file_text(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def output(*command: str) -> str:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
            timeout=5,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def fields(text: str, separator: str) -> list[tuple[str, str]]:
    """The names and values of lines such as `name: value`, in order."""
    parts = (line.partition(separator) for line in text.splitlines())
    return [(name.strip(), value.strip()) for name, found, value in parts if found]
