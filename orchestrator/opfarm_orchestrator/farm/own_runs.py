"""Which run a command means when it names none, on a farm where others launch runs too."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from opfarm_orchestrator.logs import NOTES
from opfarm_results.store import RunSummary
from opfarm_results.store.database import StorageError
from opfarm_suites.errors import BadInput
from opfarm_worker.link.https import Login
from opfarm_worker.machine.private_files import make_private_folder, write_private

notes = logging.getLogger(NOTES)

_FOLDER = "launched"
_REMEMBERED = 1000


class OwnRuns:
    """The runs that one home has launched on one farm, or imported into it.

    The home keeps the list, and not the farm, because CI jobs share a token.
    With `strict`, no other run ever stands in for them.
    """

    def __init__(self, home: Path, login: Login, *, strict: bool) -> None:
        farm = hashlib.sha256(f"{login.url}\n{login.trust_pem}".encode()).hexdigest()[:16]
        self._path = home / _FOLDER / f"{farm}.txt"
        self._strict = strict

    def add(self, ids: Iterable[str]) -> None:
        with self._locked():
            self._write([*self._read(), *ids])

    def forget(self, ids: Sequence[str]) -> None:
        """For runs that this home has pruned itself. Its run before them is then its latest."""
        with self._locked():
            self._write([id for id in self._read() if id not in ids])

    def latest(self, list_runs: Callable[[], Sequence[RunSummary]]) -> RunSummary | None:
        """`list_runs` gives the farm's, the latest first. None if neither it nor this home knows of any."""
        with self._locked():
            ours = self._read()
        runs = list_runs()  # Only now, or a run that another command launches meanwhile would seem pruned.
        own = next((run for run in runs if run.id in ours), None)
        listed = {run.id for run in runs}
        since = ours[ours.index(own.id) :] if own else ours
        if gone := [id for id in since if id not in listed]:
            why = f"this home's last run, {gone[-1]}, is no longer on the farm"
            return _stand_in(runs, why, strict=self._strict)
        return _choose(runs, own, strict=self._strict)

    def _read(self) -> list[str]:
        return _ids_in(self._path) if self._path.exists() else []

    def _write(self, ids: Sequence[str]) -> None:
        write_private(self._path, "".join(f"{id}\n" for id in ids[-_REMEMBERED:]).encode())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            make_private_folder(self._path.parent)
            with FileLock(self._path.with_suffix(".lock")):
                yield
        except OSError as error:
            raise StorageError(f"cannot use {error.filename or self._path}: {error.strerror}") from error


def latest_in_store(home: Path, runs: Sequence[RunSummary], *, strict: bool) -> RunSummary | None:
    """Of the runs that this home stores. A coordinator's home also holds those of the farm's users."""
    ours = {id for path in (home / _FOLDER).glob("*.txt") for id in _ids_in(path)}
    own = next((run for run in runs if run.launched_by is None or run.id in ours), None)
    return _choose(runs, own, strict=strict)


def _choose(runs: Sequence[RunSummary], own: RunSummary | None, *, strict: bool) -> RunSummary | None:
    if own is None:
        return _stand_in(runs, "this home has launched no run on the farm", strict=strict) if runs else None
    if own is not runs[0]:
        notes.warning("Taking this home's latest run, %s. The farm's is %s.", own.id, _whose(runs[0]))
    return own


def _stand_in(runs: Sequence[RunSummary], why: str, *, strict: bool) -> RunSummary:
    if not runs:
        raise BadInput(f"{why}, which has no other. Start one with `opfarm run`.")
    if strict:
        raise BadInput(f"{why}. Name the run by its id or label. The farm's latest is {_whose(runs[0])}.")
    notes.warning("Taking the farm's latest run, %s: %s.", _whose(runs[0]), why)
    return runs[0]


def _ids_in(path: Path) -> list[str]:
    return path.read_text("utf-8", "replace").split()


def _whose(run: RunSummary) -> str:
    return f"{run.id}, launched by {run.launched_by}" if run.launched_by else run.id
