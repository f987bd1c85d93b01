"""Bisection over a library's versions. There is no I/O here: the caller runs each version."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES
from opfarm_suites.errors import BadInput

Verdicts: TypeAlias = Mapping[tuple[str, str], bool]
"""Whether each case fails on each device. What was not measured is absent."""


@dataclass(frozen=True)
class Change:
    before: str
    after: str
    """The first version with the new verdict."""
    fixed: bool
    """Whether the change mended the results, as opposed to breaking them."""
    followed: tuple[tuple[str, str], ...]
    """The results that change in this direction, both between the two ends and at `after`."""
    elsewhere: int
    """How many further results differ between the two ends."""
    skipped: tuple[str, ...]
    """The versions in between that could not be measured, so that the change may be in one of them."""


def verdicts_of(entries: Sequence[Entry]) -> Verdicts:
    """A target's id holds its version, so here it goes by its place."""
    verdicts = {}
    for entry in entries:
        target = entry.column.target
        place = f"{target.worker_id} {target.device} {target.dimensions.get('variant')}"
        if entry.status in (Status.PASS, *FAILURES):
            verdicts[entry.case.id, place] = entry.status in FAILURES
    return verdicts


def unmeasured_workers(entries: Sequence[Entry]) -> list[str]:
    """Those that gave no verdict, as where the version does not install."""
    measured = {entry.column.target.worker for entry in entries if entry.status in (Status.PASS, *FAILURES)}
    return sorted({entry.column.target.worker for entry in entries} - measured)


def find_change(versions: Sequence[str], measure: Callable[[str], Verdicts]) -> Change:
    """A regression is the first version in which any result broke; a fix, the first with all mended."""
    left = list(versions)
    old = _end(left, 0, measure)
    new = _end(left, -1, measure)
    while not (differing := [key for key in old if key in new and old[key] != new[key]]):
        # The change may be on a worker that cannot install one of the ends.
        lacking = _places(new) - _places(old), _places(old) - _places(new)
        if len(left) == 2 or not any(lacking):
            verdict = "fail alike" if any(old[key] for key in old if key in new) else "pass"
            where = " wherever both run" if any(lacking) else ""
            raise BadInput(f"the verdict does not change: {left[0]} and {left[-1]} both {verdict}{where}.")
        if lacking[0]:
            del left[0]
            old = _end(left, 0, measure)
        else:
            del left[-1]
            new = _end(left, -1, measure)
    broken = [key for key in differing if new[key]]
    followed = broken or differing
    while len(left) > 2:
        middle = len(left) // 2
        verdicts = measure(left[middle])
        failing = any(verdicts.get(key) for key in followed)
        if not failing and not all(key in verdicts for key in followed):
            del left[middle]
        elif failing == bool(broken):
            left, new = left[: middle + 1], verdicts
        else:
            left, old = left[middle:], verdicts
    before, after = left
    skipped = versions[versions.index(before) + 1 : versions.index(after)]
    here = tuple(key for key in followed if (new if broken else old).get(key))
    return Change(before, after, not broken, here, len(differing) - len(here), tuple(skipped))


def _places(verdicts: Verdicts) -> set[str]:
    return {place for _, place in verdicts}


def _end(versions: list[str], index: int, measure: Callable[[str], Verdicts]) -> Verdicts:
    """Drops versions from that end until one can be measured."""
    while len(versions) > 1:
        if verdicts := measure(versions[index]):
            return verdicts
        del versions[index]
    raise BadInput("fewer than two versions in that range can run these cases.")
