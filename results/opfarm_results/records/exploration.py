"""What an exploration was asked to draw."""

from pydantic import Field

from opfarm_suites.record import Record

MAX_SEED = 2**53 - 1
"""Every reader of JSON keeps such a number whole."""


class Exploration(Record):
    """It ends with its count or its time, whichever comes first."""

    seed: int = Field(ge=0, le=MAX_SEED)
    count: int | None = Field(default=None, ge=1)
    """How many cases to draw."""
    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """For how long to draw them."""
    globs: tuple[str, ...] = ()
    """The globs that the drawn ids match."""
