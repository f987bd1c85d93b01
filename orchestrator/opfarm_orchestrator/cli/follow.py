"""Watches a run to its end, and shows meanwhile how far it is."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    ProgressColumn,
    Task,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)
from rich.progress import Progress as Bars

from opfarm_orchestrator.cli import output, screen
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.farm.local import LocalFarm
from opfarm_orchestrator.home import find_home
from opfarm_orchestrator.joining.background import resume_in_background
from opfarm_orchestrator.protocol import Explored, Progress, WorkerProgress
from opfarm_results.records.records import RunState
from opfarm_results.text import duration, printable
from opfarm_worker.protocol.uplink import Unreachable

COORDINATOR_PATIENCE = 600.0
"""How long to wait for a coordinator that has stopped answering, such as through a restart."""
_MAX_BARS = 12
_NEWS_SECONDS = 10.0
"""A log tells this soon that a worker has begun to wait, however long its pauses have become."""
_PACE_SECONDS = 600.0
"""The estimate goes by the pace of this long, since some inputs take ten times as long as others."""


def follow(farm: Farm, run_id: str) -> Progress:
    """Shows a bar per worker on a terminal, and elsewhere a line now and then, each with the time left."""
    console = Console(stderr=True)
    columns = (*_columns(), TextColumn("{task.fields[note]}", markup=False))
    tasks: dict[str, TaskID] = {}
    known: set[str] = set()
    started = said = time.monotonic()
    hidden = not console.is_terminal
    bars = Bars(
        *columns, console=console, transient=True, disable=hidden, speed_estimate_period=_PACE_SECONDS
    )

    def task_of(name: str) -> Task:
        if name not in tasks:
            tasks[name] = bars.add_task(printable(name), total=None, note="")
        return bars.tasks[tasks[name]]

    with bars:
        while (progress := _ask(farm, run_id)).state is RunState.RUNNING:
            if explored := progress.explored:
                task = task_of("drawn")
                note = _exploring_outlook(explored, progress.workers, task)
                bars.update(task.id, completed=explored.cases, total=explored.asked.count, note=note)
            else:
                for worker in folded(progress.workers):
                    task = task_of(worker.worker)
                    note = _outlook(worker, task)
                    bars.update(task.id, completed=worker.done, total=worker.total, note=note)
            waiting = {worker.worker for worker in progress.workers if worker.waiting_for}
            pause = _NEWS_SECONDS if waiting - known else screen.pause()
            if hidden and time.monotonic() - said > pause:
                said, known = time.monotonic(), known | waiting
                in_order = sorted(bars.tasks, key=lambda task: task.description not in waiting)
                screen.progress(", ".join(map(_line, in_order)))
            time.sleep(min(0.5, 0.05 + (time.monotonic() - started) / 50))
    return progress


@contextmanager
def reading() -> Iterator[Callable[[str, int, int], None]]:
    """Gives the function that shows how far a model has been read: as a bar, or as a line now and then."""
    console = Console(stderr=True)
    bars = Bars(*_columns(), console=console, transient=True)
    task, said = bars.add_task("", total=None), time.monotonic()

    def show(name: str, done: int, total: int) -> None:
        nonlocal said
        words = f"Reading {printable(name)} and computing its reference"
        if console.is_terminal:
            bars.update(task, description=words, completed=done, total=total or None)
            bars.start()
        elif time.monotonic() - said > screen.pause():
            said = time.monotonic()
            screen.progress(f"{words}: {done}/{total}" if total else words)

    try:
        yield show
    finally:
        if bars.live.is_started:
            bars.stop()


def follow_own(farm: Farm, run_id: str) -> Progress:
    """As `follow`, for the command that started the run: Ctrl-C then stops the run as well."""
    try:
        return follow(farm, run_id)
    except KeyboardInterrupt:
        if isinstance(farm, LocalFarm):
            farm.stop_working()
        elif farm.progress(run_id).state is RunState.RUNNING:
            farm.cancel(run_id)
        summary = farm.find(run_id)
        kept = f"{summary.done:,} of {summary.total:,} results kept"
        if summary.counted:
            kept += f" and {summary.counted:,} more counted"
        output.note(
            f"\nStopped, with {kept}. "
            f"`opfarm report {run_id}` shows them, and `opfarm resume {run_id}` goes on."
        )
        raise typer.Exit(Exit.INTERRUPTED) from None


def detach(farm: Farm, run_id: str) -> None:
    """Prints the id of a run that goes on unwatched. A local farm must have been closed."""
    if isinstance(farm, LocalFarm):
        resume_in_background(find_home(), run_id)
    print(run_id)


def _columns() -> tuple[ProgressColumn, ...]:
    name = TextColumn("{task.description}", markup=False)
    return name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()


def _ask(farm: Farm, run_id: str) -> Progress:
    since = None
    while True:
        try:
            return farm.progress(run_id)
        except Unreachable as error:
            if since is None:
                since = time.monotonic()
                screen.progress(f"{error} Trying on.")
            if time.monotonic() - since > COORDINATOR_PATIENCE:
                output.note(f"Giving up. When it is back, `opfarm wait {run_id}` goes on watching.")
                raise typer.Exit(Exit.INCOMPLETE) from None
            time.sleep(1)


def _outlook(worker: WorkerProgress, task: Task) -> str:
    if worker.waiting_for:
        return f"(waiting: {worker.waiting_for})"
    return f"(about {duration(task.time_remaining)} left)" if task.time_remaining else ""


def _exploring_outlook(explored: Explored, workers: tuple[WorkerProgress, ...], task: Task) -> str:
    if stuck := [worker for worker in workers if worker.waiting_for]:
        who = "" if explored.finished else f" for {printable(stuck[0].worker)}"
        return f"(waiting{who}: {stuck[0].waiting_for})"
    by_time = explored.asked.seconds and explored.asked.seconds - explored.seconds
    left = min(filter(None, (by_time, task.time_remaining)), default=0)
    return f"(about {duration(left)} left)" if left > 0 else ""


def _line(task: Task) -> str:
    done = f"{task.completed}/{task.total}" if task.total is not None else task.completed
    return f"{task.description} {done} {task.fields['note']}".strip()


def folded(workers: tuple[WorkerProgress, ...]) -> tuple[WorkerProgress, ...]:
    if len(workers) <= _MAX_BARS:
        return workers
    shown, rest = workers[: _MAX_BARS - 1], workers[_MAX_BARS - 1 :]
    stuck = sum(bool(worker.waiting_for) for worker in rest)
    others = WorkerProgress(
        worker=f"{len(rest)} more",
        done=sum(worker.done for worker in rest),
        total=sum(worker.total for worker in rest),
        waiting_for=f"{stuck} of them" if stuck else "",
    )
    return (*shown, others)
