"""How far an exploration in rounds has come, and what it counted without keeping."""

from pydantic import Field, NonNegativeInt

from opfarm_results.records.records import Status
from opfarm_results.records.statuses import OWED
from opfarm_suites.record import Record


class Ledger(Record):
    """It changes in one transaction with the cases that a round adds, so no result is in both or neither."""

    units: NonNegativeInt
    """The number of the stream's next unit."""
    cases: NonNegativeInt
    """How many cases were drawn, with those of the first round."""
    seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    """How long the run has explored. Time that it spent interrupted is left out."""
    finished: bool = False
    """Whether it has reached its count or its time."""
    counted: dict[str, dict[Status, NonNegativeInt]] = Field(default_factory=dict)
    """The results that the run does not hold, by target id, as the run's profile judged them."""
    kept: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """How many results with each symptom the later rounds have added to the run."""
    repeats: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """How many further results with each symptom were only counted."""
    shared: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The features that all failing cases with each symptom have had."""

    @property
    def total(self) -> int:
        """How many results were only counted."""
        return sum(sum(counts.values()) for counts in self.counted.values())

    @property
    def owed(self) -> int:
        """How many of those are `missing` or `error`."""
        return sum(counts.get(status, 0) for counts in self.counted.values() for status in OWED)
