"""What the site shows of a run apart from its results: the choices and the size of a launch, and progress."""

from collections.abc import Iterable, Mapping, Sequence

from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.planning.drawing import DEFAULT_COUNT, exploration_of
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import Explored, RunRequest, WorkerProgress
from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.records import RunState
from opfarm_results.store import RunSummary
from opfarm_results.text import duration, listed, plural
from opfarm_suites.generators.catalog import EXPLORE, SUITES
from opfarm_suites.record import Record
from opfarm_worker.registry import IN_BROWSER, ON_REQUEST

_EXHAUSTIVE = "exhaustive"
_MOST_NAMED = 10
_USUAL, _IN_BROWSER, _OTHERS = "Usual", "In a browser", "Others"


class Choices(Record):
    """What the launch form offers."""

    suites: Mapping[str, str]
    """Each suite's name and description."""
    drawing: str = EXPLORE
    """The suite that takes a count, a time and a seed."""
    usual_count: int = DEFAULT_COUNT
    profiles: tuple[str, ...] = tuple(BUILT_IN)
    backends: dict[str, list[str]]
    """The specs that workers offer, under their headings."""


class RunPage(Record):
    id: str
    title: str
    state: RunState
    size: str
    notes: list[str]
    """They stand above its progress. A report has its own."""
    edition: str
    """It changes with the run's state and results, by which a page knows that its report is behind."""
    workers: tuple[WorkerProgress, ...]
    phase: str
    """What it is doing that its workers' progress does not tell."""
    can_resume: bool
    question: str | None
    """What to confirm before it is resumed, if it is a long run."""


def choices(machines: Iterable[Machine]) -> Choices:
    groups: dict[str, set[str]] = {_USUAL: set(), _IN_BROWSER: set(), _OTHERS: set()}
    for offer in (offer for machine in machines for offer in machine.inventory.offers):
        if offer.device.kernels == "shader":
            continue  # It runs only a user's file, which the form cannot send.
        usual = offer.usual and offer.backend not in ON_REQUEST
        heading = _IN_BROWSER if offer.backend in IN_BROWSER else _USUAL if usual else _OTHERS
        groups[heading].add(str(offer.spec))
    groups[_OTHERS] -= groups[_USUAL]
    return Choices(suites=SUITES, backends={heading: sorted(specs) for heading, specs in groups.items()})


def launch_question(farm: DirectFarm, request: RunRequest, sender: str) -> str | None:
    """The size of a long run, for its user to confirm. Other runs need no confirmation."""
    if exploration := exploration_of(request):
        # One drawn case is enough to find the targets.
        one = request.model_copy(update={"count": 1, "seconds": None})
        targets = plural(farm.preview(one, sender).targets, "target")
        return f"This explores {_extent(exploration)} on {targets}."
    if all(suite.name != _EXHAUSTIVE for suite in request.suites):
        return None
    planned = farm.preview(request, sender)
    return (
        f"This runs {plural(planned.pieces, 'exhaustive piece')}, each of 2^24 inputs, "
        f"on {plural(planned.targets, 'target')}. That can keep the farm busy for hours."
    )


def run_page(farm: DirectFarm, name: str | None) -> RunPage:
    run = farm.find(name)
    running = run.state is RunState.RUNNING
    progress = farm.progress(run.id) if running else None
    exploration = farm.store.run(run.id).exploration
    work = _extent(exploration) if exploration else plural(run.cases, "case")
    can_resume = not running and run.state is not RunState.COMPLETE
    return RunPage(
        id=run.id,
        title=f"Run {run.id} ({run.label})" if run.label else f"Run {run.id}",
        state=run.state,
        size=f"{', '.join(run.suites)}: {work} on {plural(run.targets, 'target')}.",
        notes=[_absent(run.absent)] if run.absent else [],
        edition=f"{run.state} {run.done} {run.errors} {run.counted}",
        workers=progress.workers if progress else (),
        phase=_phase(progress.workers, progress.explored) if progress else "",
        can_resume=can_resume,
        question=_resume_question(run, exploration) if can_resume else None,
    )


def _extent(exploration: Exploration) -> str:
    cases = plural(exploration.count, "new case") if exploration.count else "new cases"
    if not exploration.seconds:
        return cases
    return f"{'up to ' if exploration.count else ''}{cases} for {duration(exploration.seconds)}"


def _absent(names: Sequence[str]) -> str:
    return f"Absent: {listed(names, _MOST_NAMED)} (offline when the run was launched)."


def _phase(workers: Sequence[WorkerProgress], explored: Explored | None) -> str:
    if explored and not explored.finished:
        return f"{plural(explored.cases, 'case')} drawn so far. The progress is that of the current round."
    if all(worker.done == worker.total for worker in workers):
        return "Everything is measured. Failures are being run again."
    return ""


def _resume_question(run: RunSummary, exploration: Exploration | None) -> str | None:
    targets = plural(run.targets, "target")
    if exploration:
        return f"This goes on with an exploration of {_extent(exploration)} on {targets}."
    if _EXHAUSTIVE in run.suites:
        left = plural(run.total - run.done + run.errors, "result")
        return f"This goes on with an exhaustive run, which lacks {left} on {targets}."
    return None
