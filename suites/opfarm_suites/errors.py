"""The root of opfarm's exceptions, and the wording that refusals share."""

import difflib
from collections.abc import Iterable


class OpfarmError(Exception):
    """Something that the user can act on. Its message is shown without a traceback."""


class BadInput(OpfarmError):
    """A name, file or value that cannot be used. The message names the place and the cause."""


def shown(value: object) -> str:
    """The value as a message quotes it: escaped, and cut short."""
    words = repr(value)
    return words if len(words) <= 60 else f"{words[:57]}..."


def wrong(value: object, wanted: str) -> BadInput:
    """The error for a value of the wrong kind. JSON's null counts as a missing value."""
    if value is None:
        return BadInput(f"is missing. It must be {wanted}.")
    return BadInput(f"must be {wanted}, not {shown(value)}.")


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """The error for a name that does not exist, with the nearest names or else all of them."""
    names = sorted(set(known))
    folded = {candidate.casefold(): candidate for candidate in names}
    message = f"unknown {kind} {name!r}."
    if close := difflib.get_close_matches(name.casefold(), folded, n=3):
        return BadInput(f"{message} Did you mean {' or '.join(repr(folded[c]) for c in close)}?")
    if not names:
        return BadInput(f"{message} There is none to choose from.")
    shown = names if len(names) <= 16 else [*names[:12], f"and {len(names) - 12} more"]
    return BadInput(f"{message} Choose from: {', '.join(shown)}.")
