"""Known failures as data."""

from dataclasses import dataclass

from opfarm_results.analysis.symptoms import Bounds
from opfarm_results.judging.selectors import LACKING, Selector
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status, Target
from opfarm_results.records.reduction import Signature
from opfarm_results.records.statuses import FAILURES
from opfarm_results.text import printable

NEWS = (*FAILURES, Status.UNSUPPORTED)
"""The statuses that fail the gate unless they are expected."""
ALL_DRAWN = "*/explore-*"
"""An entry with this glob and the status `inconclusive` also accepts what an exploration only counted."""


@dataclass(frozen=True)
class Choice:
    """The targets that match, for every key, one of its globs. `LACKING` picks those that lack the key."""

    keys: tuple[tuple[Selector, ...], ...] = ()

    def matches(self, target: Target) -> bool:
        return all(
            any(s.matches(target) or (s.glob == LACKING and not any(s.values(target))) for s in key)
            for key in self.keys
        )

    def about(self, key: str) -> "Choice":
        """The part of the choice that concerns this key."""
        return Choice(tuple(each for each in self.keys if each[0].key == key.casefold()))

    def __str__(self) -> str:
        return printable(", ".join(" or ".join(map(str, key)) for key in self.keys)) or "any target"


@dataclass(frozen=True)
class Expectation:
    cases: tuple[str, ...]
    on: tuple[Choice, ...]
    statuses: tuple[Status, ...]
    """Where the statuses include `pass`, as for a flaky case, passing does not make the entry stale."""
    reason: str
    bounds: Bounds
    """The bounds hold for the status `fail`."""

    def columns(self, matrix: Matrix) -> list[int]:
        return [
            i for i, c in enumerate(matrix.columns) if any(choice.matches(c.target) for choice in self.on)
        ]


@dataclass(frozen=True)
class KnownCause:
    signature: Signature
    on: tuple[Choice, ...]
    reason: str

    def holds_on(self, target: Target) -> bool:
        return any(choice.matches(target) for choice in self.on)


@dataclass(frozen=True)
class Expectations:
    name: str
    required: tuple[Choice, ...]
    entries: tuple[Expectation, ...]
    causes: tuple[KnownCause, ...] = ()
    """They excuse drawn cases, whose ids no entry can know."""

    def accepts_inconclusive_draws(self, target: Target) -> bool:
        entries = (e for e in self.entries if ALL_DRAWN in e.cases and Status.INCONCLUSIVE in e.statuses)
        return any(choice.matches(target) for entry in entries for choice in entry.on)
