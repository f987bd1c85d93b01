"""The gate `--against`: which run is the baseline, and what is worse than there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

from opfarm_orchestrator.cli import gate
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.protocol import ProfileSource, ReportRequest
from opfarm_results.analysis.against import Comparison, compare
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store.runs import counted_back
from opfarm_results.text import plural, printable
from opfarm_results.wording.folding import Page
from opfarm_suites.errors import BadInput


@dataclass(frozen=True)
class Baseline:
    name: str
    """As the user typed it."""
    run: str | None
    """Its id. The first run of a label has no baseline."""

    def __str__(self) -> str:
        return printable(self.name if self.run in (None, self.name) else f"{self.name} ({self.run})")


def baseline(farm: Farm, name: str | None, label: str | None, run_id: str | None = None) -> Baseline | None:
    """Finds the baseline for a run with this label. A run that is yet to be launched has no id.

    A run's own label counts back from that run, so `nightly` and `nightly~1` are both the one before it.
    """
    if name is None:
        return None
    named, back = (name, 0) if name == label else counted_back(name)
    if named != label:
        found = farm.find(name).id
        if found == run_id:
            raise BadInput(f"--against {name} is the run that it is to judge. Name an earlier one.")
        return Baseline(name, found)
    earlier = [run.id for run in farm.runs() if run.label == label]
    if run_id:
        earlier = list(dropwhile(lambda id: id != run_id, earlier))[1:]
    return Baseline(name, next(iter(earlier[max(back - 1, 0) :]), None))


@contextmanager
def matrix_of(page: Page, farm: Farm, against: Baseline, new: Matrix) -> Iterator[Matrix | None]:
    """The baseline under the new run's profile. Where there is none that compares, it says why."""
    if against.run is None:
        page.say(f"There is no earlier run for --against {against}, so no failure is known yet.")
        yield None
        return
    profile = ProfileSource(name=new.profile.name, toml=new.profile.source)
    with farm.matrix(ReportRequest(runs=(against.run,), profile=profile)) as old:
        comparable = old.runs[-1].numerics == new.runs[-1].numerics
        if not comparable:
            page.say(f"{against} was measured by other numerics, so none of its failures counts as known.")
        yield old if comparable else None


def apply(page: Page, farm: Farm, new: Matrix, against: Baseline) -> Exit:
    """Writes down what is worse, and what could not be compared. Returns the run's exit status."""
    with matrix_of(page, farm, against, new) as old:
        found = compare(old, new)
    status = status_of(found)
    page.say(f"Against {against}: {gate.OUTCOMES[status]}; {tally(found)}.")
    tell_details(page, new, found)
    return status


def tally(found: Comparison) -> str:
    return f"{len(found.worse):,} worse, {found.known.sum():,} known, {found.fixed:,} fixed"


def status_of(found: Comparison) -> Exit:
    if found.worse:
        return Exit.FAILED
    return Exit.INCOMPLETE if found.gaps or found.uncompared.any() else Exit.DONE


def tell_details(page: Page, new: Matrix, found: Comparison) -> None:
    def worse(spot: tuple[int, int]) -> list[str]:
        return [f"  {gate.result_line(new, *spot)}", f"    This is worse: {found.worse[spot]}."]

    gate.tell_lines(page, [f"changed: {words}" for words in found.changes], "change")
    page.tell(list(found.worse), worse, partial(gate.and_more, "worse result"), gate.SHOWN)
    if count := int(found.uncompared.sum()):
        page.say(f"  failing, with no earlier result to compare with: {plural(count, 'result')}")
        gate.tell_results(page, new, found.uncompared, {}, "uncompared")
    gate.tell_lines(page, found.gaps, "gap")
