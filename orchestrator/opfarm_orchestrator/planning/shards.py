"""Cuts a run's cases into shards: the unit of work, and of what runs in one process state."""

import zlib
from collections.abc import Sequence
from itertools import groupby

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import units

MIN_CASES = 40
MAX_CASES = 200
MAX_ELEMENTS = 2**22
"""A shard's references should fit the cache that a machine's targets share."""
MAX_PIECES = 4
"""So many pieces are a second or so of work, which is all that a death loses or a pool waits for."""
_MEAN_GAP = 64


def cut(cases: Sequence[Case]) -> list[tuple[Case, ...]]:
    shards: list[tuple[Case, ...]] = []
    for (piece, _), group in groupby(cases, lambda case: (case.piece, _is_whole_model(case) and case.id)):
        alike = tuple(group)
        shards += (
            (alike[i : i + MAX_PIECES] for i in range(0, len(alike), MAX_PIECES)) if piece else _cut(alike)
        )
    return shards


def _is_whole_model(case: Case) -> bool:
    """It takes as long as all its nodes together, so it gets a shard, and with that a slot, of its own."""
    if case.sequence or not (case.model and case.place):
        return False
    return case.place.node is None and len(case.model.nodes) > 1


def _cut(cases: Sequence[Case]) -> list[tuple[Case, ...]]:
    """Shards end where an id's hash says so, so adding or skipping a case moves few others.

    A sequence is never split, even where it passes the limits.
    """
    shards: list[tuple[Case, ...]] = []
    current: list[Case] = []
    elements = 0
    for unit in units(cases):
        weight = sum(case.size for case in unit)
        at_mark = len(current) >= MIN_CASES and zlib.crc32(unit[0].id.encode()) % _MEAN_GAP == 0
        if current and (at_mark or len(current) + len(unit) > MAX_CASES or elements + weight > MAX_ELEMENTS):
            shards.append(tuple(current))
            current, elements = [], 0
        current += unit
        elements += weight
    return [*shards, tuple(current)] if current else shards
