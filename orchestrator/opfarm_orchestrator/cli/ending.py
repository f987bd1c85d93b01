"""What a command shows, sends and saves once its run has ended."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import NoReturn

import typer

from opfarm_orchestrator.cli import against, gate, output, screen
from opfarm_orchestrator.cli.delivery import Delivery
from opfarm_orchestrator.cli.exits import Exit, exit_status
from opfarm_orchestrator.cli.follow import folded
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.home import find_home, page_of
from opfarm_orchestrator.protocol import Progress, ReportRequest, Standing
from opfarm_results.analysis.expectations import Expectations
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import RunState
from opfarm_results.reports.formats import Format
from opfarm_results.text import plural
from opfarm_results.wording.folding import Page

_LEAST = 10
"""The matrix needs this many lines for its counts and commands."""
_TABLE_SUITES = ("ulp-table",)
"""The whole table is what this suite is run for."""


@dataclass(frozen=True)
class Gates:
    check: bool
    expected: Expectations | None
    earlier: against.Baseline | None

    def flags(self) -> list[str]:
        """What makes another command give the same verdict."""
        if self.earlier:
            return ["--against", self.earlier.run or self.earlier.name]
        return ["--expect", self.expected.name] if self.expected else []


def conclude(farm: Farm, progress: Progress, gates: Gates, delivery: Delivery) -> NoReturn:
    """Prints the matrix, sends the news, saves the reports, and exits with the run's status."""
    runs, saved = (progress.run,), page_of(find_home(), progress.run)
    last, verdict = f"Report: {saved.as_uri()}", Page()
    with ExitStack() as stack:  # A page reads its results only when it is laid out.
        status = None
        if progress.exploration or gates.earlier or gates.expected:
            matrix = stack.enter_context(farm.matrix(ReportRequest(runs=runs)))
            status = _judge(verdict, farm, matrix, progress, gates)
        standing = _show(farm, progress, gates, verdict, screen.height_of([last]) + _closing_height())
        with screen.few_notes(max((screen.left() or 0) - screen.height_of([last]), _closing_height())):
            if not standing.complete:
                _note_missing(progress)
            exit = exit_status(gates.check, standing) if status is None else status
            delivery.notify(farm, progress.run, status, verdict)
            if not delivery.write(farm, progress.run) and exit is Exit.DONE:
                exit = Exit.BAD_INPUT
    output.write(farm.report(ReportRequest(runs=runs, format=Format.HTML)).content, saved)
    output.note(last)
    raise typer.Exit(exit)


def _closing_height() -> int:
    """The lines that are kept for the closing notes."""
    return 6 if screen.width() >= 80 else 10


def _judge(page: Page, farm: Farm, matrix: Matrix, progress: Progress, gates: Gates) -> Exit | None:
    """Writes down an exploration's causes, and a gate's verdict. Gives the status of the gate, if any."""
    if exploration := progress.exploration:
        from opfarm_orchestrator.cli import traced

        seconds = traced.seconds_after(exploration.seconds)
        return traced.tell(page, farm, matrix, gates.expected, gates.earlier, seconds=seconds)[1]
    if gates.earlier:
        return against.apply(page, farm, matrix, gates.earlier)
    return gate.apply(page, matrix, gates.expected) if gates.expected else None


def _show(farm: Farm, progress: Progress, gates: Gates, verdict: Page, kept: int) -> Standing:
    """Prints the matrix, and then the verdict, which may take half of the room. `kept` lines stay free."""
    height, left = None, screen.left()
    if left is None:
        lines = verdict.whole()
    else:
        room = max(left - kept, 2 * _LEAST + 1)
        hint = [f"In full: {output.command('wait', progress.run, *gates.flags(), '--all')}"]
        lines = verdict.folded(room if progress.exploration else room // 2, screen.width(), hint)
        if farm.find(progress.run).suites != _TABLE_SUITES:
            height = max(room - screen.height_of(lines) - bool(lines), _LEAST)
    report = farm.report(
        ReportRequest(runs=(progress.run,), width=output.width(), color=output.color(), height=height)
    )
    if progress.exploration:
        screen.show(lines)
    else:
        screen.show([*report.content.decode().splitlines(), *([""] if lines else []), *lines])
    return report


def _note_missing(progress: Progress) -> None:
    owing = (worker for worker in folded(progress.workers) if worker.done < worker.total)
    short = [f"{worker.worker} owes {worker.total - worker.done:,}" for worker in owing]
    stalled = short and progress.state is RunState.INCOMPLETE
    when = "Once its workers and their devices are back, " if stalled else ""
    explored = progress.explored
    rest = "goes on drawing" if explored and not explored.finished else "runs what is missing or in error"
    output.note(f"The run is {progress.state}. {when}`opfarm resume {progress.run}` {rest}.")
    if short:
        output.note(f"Results are missing: {', '.join(short)}.")
    if explored and explored.owed:
        output.note(
            f"Resuming cannot mend what was only counted: {plural(explored.owed, 'result')} missing or in "
            f"error. A new run with --seed {explored.asked.seed} draws their cases again."
        )
