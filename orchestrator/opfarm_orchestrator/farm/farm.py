"""What commands call. A `Farm` is this machine alone, or a coordinator behind HTTPS."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import IO, Protocol

from opfarm_orchestrator.protocol import (
    Installing,
    InstallRequest,
    Launch,
    Progress,
    Report,
    ReportRequest,
    RunRequest,
    TrialRequest,
    WorkerView,
)
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.reduction import Reduction
from opfarm_results.store import RunSummary
from opfarm_suites.cases.shelf import Shelf


class Farm(Protocol):
    """A `name` is a run's id or label, and None the latest run that this home launched or imported."""

    @property
    def where(self) -> str:
        """Words for the user: `this machine`, or the farm's address."""

    @property
    def shelf(self) -> Shelf:
        """A launch or a trial finds the tensors of its cases here, and any run's can be read here."""

    def prepare(self, backends: Sequence[str]) -> None:
        """Says that a launch on these specs will follow. It returns at once, and need do nothing."""

    def install(self, request: InstallRequest) -> list[Installing]:
        """Asks workers for what a launch will bring, and gives the installs that are unfinished."""

    def launch(self, request: RunRequest) -> Launch:
        """Raises `NotInVersion` where a library's version lacks the variant or the flag of a spec."""

    def trial(self, request: TrialRequest) -> Launch: ...

    def progress(self, run_id: str) -> Progress: ...

    def find(self, name: str | None) -> RunSummary: ...

    def runs(self) -> list[RunSummary]: ...

    def tries(self) -> list[RunSummary]:
        """The unlisted runs of `try` and `bisect`, the latest first."""

    def cancel(self, run_id: str) -> None: ...

    def resume(self, run_id: str) -> None: ...

    def report(self, request: ReportRequest) -> Report: ...

    def matrix(self, request: ReportRequest) -> AbstractContextManager[Matrix]:
        """The results themselves, for a command that analyses them."""

    def keep_reduction(self, run_id: str, reduction: Reduction) -> None: ...

    def import_bundle(self, source: IO[bytes]) -> list[RunSummary]: ...

    def prune(self, run_ids: Sequence[str]) -> None: ...

    def workers(self) -> list[WorkerView]: ...

    def published_versions(self, backend: str, oldest: str = "0") -> list[str]:
        """A library's stable releases, ascending. For `NAME:VARIANT`, only those that have the variant.

        A native runtime's are those from `oldest` on that have a wheel for the coordinator's machine.
        """

    def close(self) -> None: ...
