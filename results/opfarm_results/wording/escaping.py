"""Outside text in Markdown, TOML and CSV, where it must stay text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from opfarm_results.text import printable


def as_text(text: str) -> str:
    """Printable text that stays text.

    GitHub finds mentions, issue numbers and bare addresses after it has undone escapes, so those
    are broken with an empty comment, which splits the text and shows nothing.
    """
    escaped = re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text)
    return re.sub(r"(?i)(?<=[@#])(?=\S)|(?<=:)(?=\S)|(?<=www)(?=\.)|(?<=gh-)(?=\d)", "<!---->", escaped)


def as_toml(text: str) -> str:
    """Names come from other machines, and tomlkit leaves in them what could hide or reorder a line."""
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text)


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue().encode()


def inert(text: str) -> str:
    """Outside text that no spreadsheet takes for a formula, even one that splits fields at semicolons."""
    return ";".join(f"'{part}" if _is_formula(part) else part for part in printable(text).split(";"))


def _is_formula(text: str) -> bool:
    return text.lstrip().lstrip('"').startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20"))
