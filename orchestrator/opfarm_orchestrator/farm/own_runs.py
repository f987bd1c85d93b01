"""Which run a command means when it names none, on a farm where others launch runs too."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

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
_IMPORTED = " imported"


class _Entry(NamedTuple):
    id: str
    imported: bool


class OwnRuns:
    """The runs that one home has launched on one farm, or imported into it.

    The home keeps the list, and not the farm, because CI jobs share a token.
    With `strict`, no other run ever stands in for them, and an import only where the home launched none.
    """

    def __init__(self, home: Path, login: Login, *, strict: bool) -> None:
        farm = hashlib.sha256(f"{login.url}\n{login.trust_pem}".encode()).hexdigest()[:16]
        self._path = home / _FOLDER / f"{farm}.txt"
        self._strict = strict

    def add(self, ids: Iterable[str], *, imported: bool = False) -> None:
        with self._locked():
            self._write([*self._read(), *(_Entry(id, imported) for id in ids)])

    def forget(self, ids: Sequence[str]) -> None:
        """Forgets runs that this home has pruned itself. Its run before them is then its latest."""
        with suppress(StorageError), self._locked():  # The runs are gone, even if the disk is still full.
            self._write([entry for entry in self._read() if entry.id not in ids])

    def latest(self, list_runs: Callable[[], Sequence[RunSummary]]) -> RunSummary | None:
        """`list_runs` gives the farm's, the latest first. None if neither it nor this home knows of any."""
        with self._locked():
            ours = _candidates(self._read(), strict=self._strict)
        runs = list_runs()  # Only now, or a run that another command launches meanwhile would seem pruned.
        own = next((run for run in runs if run.id in ours), None)
        listed = {run.id for run in runs}
        since = ours[ours.index(own.id) :] if own else ours
        if gone := [id for id in since if id not in listed]:
            why = f"this home's last run, {gone[-1]}, is no longer on the farm"
            return _stand_in(runs, why, strict=self._strict)
        return _choose(runs, own, strict=self._strict)

    def _read(self) -> list[_Entry]:
        return _entries_in(self._path) if self._path.exists() else []

    def _write(self, entries: Sequence[_Entry]) -> None:
        lines = (f"{id}{_IMPORTED if imported else ''}\n" for id, imported in entries[-_REMEMBERED:])
        write_private(self._path, "".join(lines).encode())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            make_private_folder(self._path.parent)
            with FileLock(self._path.with_suffix(".lock")):
                yield
        except OSError as error:
            raise StorageError(f"cannot use {error.filename or self._path}: {error.strerror}") from error


def latest_in_store(home: Path, runs: Sequence[RunSummary], *, strict: bool) -> RunSummary | None:
    """Finds this home's own latest run. A coordinator's store also holds those of the farm's users."""
    served = [entry for path in (home / _FOLDER).glob("*.txt") for entry in _entries_in(path)]
    stored = {run.id for run in runs}
    entries = [entry for entry in served if entry.id in stored]
    entries += [_Entry(run.id, run.imported) for run in runs if run.launched_by is None]
    ours = set(_candidates(entries, strict=strict))
    return _choose(runs, next((run for run in runs if run.id in ours), None), strict=strict)


def _candidates(entries: Sequence[_Entry], *, strict: bool) -> list[str]:
    launched = [entry.id for entry in entries if not entry.imported]
    return launched if strict and launched else [entry.id for entry in entries]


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


def _entries_in(path: Path) -> list[_Entry]:
    lines = path.read_text("utf-8", "replace").splitlines()
    return [_Entry(line.removesuffix(_IMPORTED), line.endswith(_IMPORTED)) for line in lines if line]


def _whose(run: RunSummary) -> str:
    return f"{run.id}, launched by {run.launched_by}" if run.launched_by else run.id
