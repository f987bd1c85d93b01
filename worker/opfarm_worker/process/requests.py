"""What a backend's process is asked, and how it answers."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from opfarm_results.records.kernel_time import KernelTime
from opfarm_results.records.records import Outcome
from opfarm_suites.graph import Graph
from opfarm_suites.record import Record
from opfarm_worker.backend import Device, Float16Mode, Setup


class Survey(Record):
    kind: Literal["survey"] = "survey"
    backend: str
    packages: Path | None = None
    """The folder of the environment from which its library must load."""


class Open(Record):
    kind: Literal["open"] = "open"
    backend: str
    setup: Setup


class Reset(Record):
    kind: Literal["reset"] = "reset"


class Compute(Record):
    kind: Literal["compute"] = "compute"
    graph: Graph


class Close(Record):
    kind: Literal["close"] = "close"


Request: TypeAlias = Annotated[Survey | Open | Reset | Compute | Close, Field(discriminator="kind")]


class Answer(Record):
    outcome: Outcome = Outcome.MEASURED
    detail: str = ""
    devices: tuple[Device, ...] = ()
    computed_as: Float16Mode | None = None
    decomposed: tuple[str, ...] = ()
    seconds: float = 0.0
    kernel_time: KernelTime | None = None
    harmless: bool = False
    """The crash is a `KernelFault`, which leaves the process sound."""

    @property
    def fatal(self) -> bool:
        """After a crash or a hang the process is not trusted, so this is its last answer."""
        return self.outcome in (Outcome.CRASH, Outcome.TIMEOUT) and not self.harmless
