"""What running a failure again has shown. It never changes the failure's status."""

from collections.abc import Sequence
from enum import StrEnum

from pydantic import Field

from opfarm_suites.cases.model import Place
from opfarm_suites.record import Record


class Nature(StrEnum):
    STEADY = "steady"
    FLAKY = "flaky"
    ORDER_DEPENDENT = "order-dependent"


class Confirmation(Record):
    target: str
    case: int = Field(ge=0, lt=2**32)
    """The case's position in the run."""
    nature: Nature
    failed: int = Field(ge=1)
    tries: int = Field(ge=1)
    """`failed` and `tries` count the run's own result, and are 1 where an earlier run found it steady."""
    peer: str | None = None
    """The name of another member of the pool, which was given a steady failure's case once."""
    peer_passed: bool = False
    narrowed: tuple[Place, ...] = ()
    """For a model that fails though none of its nodes does: the fewest nodes that still fail together."""

    @property
    def rate(self) -> float:
        return self.failed / self.tries

    def __str__(self) -> str:
        if self.nature is Nature.FLAKY:
            return f"flaky, failing {self.failed} of {self.tries} tries"
        if self.peer:
            return f"{self.nature}, {'but passes' if self.peer_passed else 'and fails too'} on {self.peer}"
        return self.nature.value


def nature_of(stretches: Sequence[Sequence[bool]], replays: Sequence[bool]) -> Nature:
    """True is a failure. A stretch repeats the case from a clean state; a replay has its history first."""
    if all(all(stretch) for stretch in stretches):
        return Nature.STEADY
    if any(len(set(stretch[1:])) > 1 for stretch in stretches):
        return Nature.FLAKY
    if replays and all(replays):
        return Nature.ORDER_DEPENDENT
    # A case can prime itself: its first try then differs from the rest, in each stretch alike.
    starts = {tuple(stretch[:2]) for stretch in stretches}
    by_itself = len(stretches) > 1 and starts in ({(True, False)}, {(False, True)})
    return Nature.ORDER_DEPENDENT if by_itself else Nature.FLAKY
