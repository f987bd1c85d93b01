"""Reads runs from a store, and lays their judged results into one grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from opfarm_results.judging.profile import Profile, profile_of
from opfarm_results.judging.selectors import pick
from opfarm_results.matrix import merging
from opfarm_results.matrix.absence import absent_targets
from opfarm_results.matrix.columns import Column, columns_of
from opfarm_results.matrix.pieces import Pieces, fold
from opfarm_results.records.case_info import CaseInfo, CaseTable
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import MAX_RESULTS, Run, RunState, Target, pools_of
from opfarm_results.records.traits import Traits
from opfarm_results.store import Store
from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import Array


@dataclass(frozen=True, eq=False)
class Loaded:
    """All that a `Matrix` holds. That class adds what follows from it."""

    store: Store
    """Details are read from the store when they are asked for, so it must still be open."""
    runs: tuple[Run, ...]
    """The runs are in the order of their launch."""
    states: tuple[RunState, ...]
    profile: Profile
    cases: tuple[CaseInfo, ...]
    columns: tuple[Column, ...]
    grid: Array
    """The grid is columns by cases, and its type is `merging.GRID`."""
    traits: tuple[Traits, ...]
    """Each column's traits are from the latest run that found them."""
    pieces: Mapping[str, Pieces]
    """The pieces of each exhaustive case are under its id."""
    absent_targets: tuple[Target, ...]
    """A run lacked these targets since their workers were offline, and no later run has made up for it."""
    ledgers: tuple[Ledger | None, ...]
    """Each run's, if it explored in rounds. Counts have no ids, so choosing cases leaves none."""

    @classmethod
    def load(
        cls,
        store: Store,
        runs: Sequence[Run],
        *,
        profile: Profile | None = None,
        cases: Sequence[str] = (),
        on: Sequence[str] = (),
    ) -> Self:
        """Merges and judges runs, by default with the latest's profile. `cases` are globs, `on` selectors."""
        if not runs:
            raise BadInput("a matrix needs at least one run.")
        runs = store.in_launch_order(runs)
        profile = profile or profile_of(runs[-1])
        # Before the results, so that a run that ends meanwhile is not called complete with some missing.
        states = tuple(store.summary(run.id).state for run in runs)
        with store.snapshot():
            runs = [store.latest(run) for run in runs]
            infos = [store.case_infos(run.id) for run in runs]
            ledgers = tuple(None if cases else store.ledger(run.id) for run in runs)
            merged = merging.merge_cases(zip((run.numerics for run in runs), infos, strict=True))
            wanted, columns = merged.selected(cases), _columns(runs, on)
            _check_size(len(columns), len(merged.cases))

            overlay = merging.Overlay([column.target for column in columns], merged, profile)
            for number, (run, info) in enumerate(zip(runs, infos, strict=True)):
                overlay.lay(number, run, CaseTable(info), store.results(run.id))
                overlay.mark(number, run, store.confirmations(run.id))
        kept, grid, pieces = fold(merged, overlay.grid, wanted & overlay.grid["planned"].any(axis=0))
        if cases and not kept:
            raise BadInput("none of the chosen cases was run on any of the chosen targets.")
        traits = _traits(store, runs, columns)
        absent = tuple(absent_targets(runs, merged, overlay.answered, wanted, on))
        return cls(store, tuple(runs), states, profile, kept, columns, grid, traits, pieces, absent, ledgers)


def _columns(runs: Sequence[Run], on: Sequence[str]) -> tuple[Column, ...]:
    """The columns that `on` chooses. They are named before that, so that a column keeps its name."""
    targets = list({target.identity: target for run in runs for target in run.targets}.values())
    picked = {target.identity for target in pick(targets, on, pools_of(runs))}
    return tuple(column for column in columns_of(targets) if column.target.identity in picked)


def _traits(store: Store, runs: Sequence[Run], columns: Sequence[Column]) -> tuple[Traits, ...]:
    known: dict[str, Traits] = {}
    for run in runs:
        found = store.traits(run.id)
        known |= {target.identity: found[target.id] for target in run.targets if target.id in found}
    return tuple(known.get(column.target.identity, Traits()) for column in columns)


def _check_size(columns: int, cases: int) -> None:
    if columns * cases > MAX_RESULTS:
        raise BadInput(
            f"{cases:,} cases on {columns:,} targets are over the limit of {MAX_RESULTS:,} results in one "
            "matrix. Merge fewer runs, or choose targets with --on."
        )
