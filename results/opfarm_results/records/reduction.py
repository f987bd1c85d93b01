"""What shrinking a failure has shown, and which other failures it explains."""

from pydantic import Field

from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Finding, Status
from opfarm_suites.record import Record
from opfarm_suites.tensor import DType


class Signature(Record):
    """What a failing case holds and how it fails, apart from its id, its sizes and its values."""

    operators: tuple[str, ...]
    """Each is named once, in the order of the steps."""
    dtypes: tuple[DType, ...]
    needs: tuple[str, ...] = ()
    """All else that is special about the case, such as `bias`, `padding` or `NaN`, in alphabetical order."""
    status: Status
    finding: Finding | None = None
    """The gravest of those that fail it."""
    gist: str = ""
    """The first line of a crash, without its particulars."""
    slight: bool = False
    """Whether it is only inaccurate, and only in its last few bits."""


class Reduction(Record):
    """One failure of a run, shrunk on one target."""

    target: str
    case: int = Field(ge=0, lt=2**32)
    """The failure's position in the run."""
    explains: tuple[int, ...]
    """The positions of all the target's failures that have this cause."""
    signature: Signature
    """It is the small case's, with every type in which that fails."""
    unit: bytes
    """The small case, packed, after any that prime it."""
    observed: str
    """Words for what the small case gave, and what it should have."""
    nature: Nature | None
    """None for a failure that did not come again, and so was not shrunk."""
    finished: bool = True
    """Whether shrinking ended before its time ran out."""
