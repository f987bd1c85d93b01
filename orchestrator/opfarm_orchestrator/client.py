"""Launching runs and reading reports from Python. The arguments mean what the command's flags do."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from os import PathLike, fspath
from typing import TypeAlias

from opfarm_orchestrator.farm import connect as farms
from opfarm_orchestrator.farm import launching
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.farm.sources import ModelReading, report_request, run_request
from opfarm_orchestrator.protocol import RunRequest, checked
from opfarm_results.records.records import Finding, RunState, Status
from opfarm_results.reports.formats import Format
from opfarm_results.reports.schema import Report
from opfarm_suites.errors import BadInput, OpfarmError, unknown
from opfarm_suites.files.model_flags import ModelFlags

__all__ = ["BadInput", "Client", "Finding", "OpfarmError", "Report", "RunState", "Status", "connect"]

log = logging.getLogger(__name__)

Name: TypeAlias = str | PathLike[str]
Names: TypeAlias = Name | Sequence[Name]

_POLL_SECONDS = 0.2


class Client:
    """`connect` makes one. A `run` is an id or a label."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm

    def launch(
        self,
        suites: Names = "quick",
        *,
        cases: Names = (),
        seed: int | None = None,
        count: int | None = None,
        seconds: float | None = None,
        backends: Names = (),
        plugins: Names = (),
        kernels: Names = (),
        inputs: Mapping[str, Name] | Names = (),
        dims: Mapping[str, int] | Names = (),
        precision: str | None = None,
        on: Names = (),
        profile: Name = "default",
        label: str | None = None,
        pool: bool = False,
        confirm: bool = True,
    ) -> str:
        """Starts a run and returns its id. What it left out, and why, is logged. `seconds` is `--for`.

        With `suites=()`, the kernels or the drawn cases choose the suite, as they do for the command.
        """
        options = checked(
            RunRequest,
            cases=_each(cases),
            seed=seed,
            count=count,
            seconds=seconds,
            on=_each(on),
            label=label,
            pool=pool,
            confirm=confirm,
        )
        models = ModelReading(self._farm, ModelFlags(_assignments(inputs), _assignments(dims), precision))
        request, notes = run_request(
            options, _each(suites), fspath(profile), _each(backends), _each(kernels), models, _each(plugins)
        )
        launch = launching.launch(self._farm, request, lambda pending: None)
        for note in (*notes, *launch.notes):
            log.info("%s", note)
        if launch.exploration:
            log.info("Run %s draws with the seed %d", launch.run, launch.exploration.seed)
        if launch.absent:
            log.warning("Run %s lacks workers that are offline: %s", launch.run, ", ".join(launch.absent))
        return launch.run

    def wait(self, run: str, *, timeout: float | None = None) -> RunState:
        """The state in which the run ended, or `running` once `timeout` seconds have passed."""
        run_id, started = self._farm.find(run).id, time.monotonic()
        while (state := self._farm.progress(run_id).state) is RunState.RUNNING:
            if timeout is not None and time.monotonic() - started >= timeout:
                break
            time.sleep(_POLL_SECONDS)
        return state

    def cancel(self, run: str) -> None:
        """What it has measured is kept."""
        self._farm.cancel(self._farm.find(run).id)

    def report(self, *runs: str, profile: Name | None = None, cases: Names = (), on: Names = ()) -> Report:
        """The JSON report of these runs merged, or of this home's latest, as records."""
        return Report.model_validate_json(self.render("json", *runs, profile=profile, cases=cases, on=on))

    def render(
        self, format: str, *runs: str, profile: Name | None = None, cases: Names = (), on: Names = ()
    ) -> bytes:
        """A report in any format that `opfarm report` has."""
        if format not in (formats := [each.value for each in Format]):
            raise unknown("format", format, formats)
        request = report_request(runs, fspath(profile) if profile else None, _each(cases), _each(on))
        return self._farm.report(request.model_copy(update={"format": Format(format)})).content


@contextmanager
def connect(*, local: bool = False) -> Iterator[Client]:
    """To the farm that `OPFARM_HOME` or `OPFARM_TOKEN` is logged in to, or else to this machine alone.

    This machine works only within the block: a run that has not ended by then is left `interrupted`.
    """
    with farms.connect(local=local) as farm:
        yield Client(farm)


def _assignments(given: Mapping[str, Name | int] | Names) -> tuple[str, ...]:
    """The words that a flag would take. A run keeps them, so that its reports can say how to repeat it."""
    if not isinstance(given, Mapping):
        return _each(given)
    for name, value in given.items():
        if not isinstance(value, str | PathLike | Real):
            raise BadInput(
                f"give {name} as a file's name, as text or as a number. numpy.save writes an array."
            )
    return tuple(f"{name}={value}" for name, value in given.items())


def _each(names: Names) -> tuple[str, ...]:
    return (fspath(names),) if isinstance(names, str | PathLike) else tuple(fspath(name) for name in names)
