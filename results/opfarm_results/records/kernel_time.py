"""How long a user's kernel took on one case."""

from collections.abc import Sequence
from enum import StrEnum

from pydantic import Field

from opfarm_suites.record import Record


class Clock(StrEnum):
    """What a kernel's time covers. None covers compiling."""

    DEVICE = "device"
    """The dispatch alone, by the device's own timestamps."""
    HOST = "host"
    """The work and its copies, by the host's clock."""


class KernelTime(Record):
    seconds: float = Field(ge=0, le=1e9)
    clock: Clock

    @classmethod
    def total(cls, times: Sequence["KernelTime"]) -> "KernelTime":
        clock = Clock.DEVICE if all(time.clock is Clock.DEVICE for time in times) else Clock.HOST
        return cls(seconds=round(sum(time.seconds for time in times), 9), clock=clock)
