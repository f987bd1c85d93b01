"""A named set of cases, and selection among them."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol, TypeVar

from opfarm_suites.cases.case import Case, Piece
from opfarm_suites.cases.model import Place
from opfarm_suites.errors import BadInput
from opfarm_suites.globs import matching


@dataclass(frozen=True)
class Skipped:
    """A file or a test folder of a suite that gives no case, such as a model that cannot be read."""

    name: str
    reason: str


@dataclass(frozen=True)
class Suite:
    name: str
    cases: tuple[Case, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    """What reading it chose for the user, such as the size of a model's dimension."""


class Selectable(Protocol):
    """A case, or what a stored run keeps of one."""

    @property
    def id(self) -> str: ...
    @property
    def sequence(self) -> str | None: ...
    @property
    def piece(self) -> Piece | None: ...
    @property
    def place(self) -> Place | None: ...


C = TypeVar("C", bound=Selectable)


def select(
    cases: Iterable[C], globs: Iterable[str], match: Callable[[Sequence[str], str], list[int]] = matching
) -> tuple[C, ...]:
    """The cases whose id matches any glob, in their order, with sequences whole. No globs select all.

    A piece also answers to the id of its whole, and a model's node to its own name. For globs that
    a user typed, `match` is `spelling.matching_ids`.
    """
    cases = tuple(cases)
    ids = list(dict.fromkeys(name for case in cases for name in _names(case)))
    wanted: set[str] = set()
    for glob in globs:
        matches = match(ids, glob)
        if not matches:
            raise BadInput(f"no case matches {glob!r}. {advice(ids, glob)}")
        wanted.update(ids[position] for position in matches)
    if not wanted:
        return cases
    chosen = (unit for unit in units(cases) if any(name in wanted for c in unit for name in _names(c)))
    return tuple(case for unit in chosen for case in unit)


def _names(case: Selectable) -> tuple[str, ...]:
    if case.place and case.place.node:
        return case.id, case.place.node
    return (case.piece.of, case.id) if case.piece else (case.id,)


def units(cases: Iterable[C]) -> Iterator[tuple[C, ...]]:
    """What may not be split: each sequence, and each other case alone."""
    for sequence, neighbours in groupby(cases, key=lambda case: case.sequence):
        if sequence is None:
            yield from ((case,) for case in neighbours)
        else:
            yield tuple(neighbours)


def advice(ids: Sequence[str], glob: str) -> str:
    if not ids:
        return "There is none to choose from."
    for guess in _guesses(ids, glob.strip()):
        if matching(ids, guess):
            return f"Did you mean {guess!r}?"
    return f"Ids look like {ids[0]!r}, and * matches any text."


def _guesses(ids: Sequence[str], glob: str) -> Iterator[str]:
    """Globs that may have been meant, the likeliest first."""
    if not glob:
        return
    yield from (glob, f"{glob}/*", f"*/{glob}/*", f"*/{glob}")
    yield from (case_id for case_id in ids if case_id.endswith(f"/{glob}"))
    parts = dict.fromkeys(part for case_id in ids for part in case_id.split("/"))
    if glob.rstrip("*") in {part.partition("-")[0] for part in parts}:
        yield f"*/{glob.rstrip('*')}*"
    mended = "/".join(_nearest(part, parts) for part in glob.split("/"))
    yield from (mended, f"{mended}/*", f"*/{mended}/*", f"*/{mended}", f"{glob}*", f"*{glob.strip('*')}*")


def _nearest(part: str, known: Iterable[str]) -> str:
    """The known part of an id that is spelt most like this one. A trailing * is kept."""
    stem = part.rstrip("*")
    if stem != part:
        known = (name.partition("-")[0] for name in known)
    folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(stem.casefold(), folded, n=1)
    return folded[close[0]] + part[len(stem) :] if close else part
