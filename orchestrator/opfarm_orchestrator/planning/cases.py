"""Which cases a request names."""

from collections.abc import Sequence
from dataclasses import dataclass

from opfarm_orchestrator import limits
from opfarm_orchestrator.planning import drawing
from opfarm_orchestrator.planning.kernel_cases import require_callers
from opfarm_orchestrator.protocol import KernelSource, RunRequest
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.ledger import Ledger
from opfarm_results.text import listed
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Model
from opfarm_suites.cases.packing import unpack
from opfarm_suites.cases.parts import outside_operands, outside_reads
from opfarm_suites.cases.suite import select
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.generators.catalog import EXPLORE, built_in
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.spelling import matching_ids

_MOST_NAMED = 10


@dataclass(frozen=True)
class Selection:
    cases: tuple[Case, ...]
    notes: tuple[str, ...]
    exploration: Exploration | None = None
    ledger: Ledger | None = None
    """An exploration has one if these cases are only its first round."""


def selection_of(request: RunRequest) -> Selection:
    if exploration := drawing.exploration_of(request):
        first, ledger = drawing.first_round(exploration)
        require_callers(request, first, ())
        return Selection(first, (), exploration, ledger)
    chosen: dict[str, Case] = {}
    suites: dict[str, Sequence[Case]] = {}
    for source in request.suites:
        if source.name == EXPLORE and source.cases is None:
            continue
        cases = built_in(source.name).cases if source.cases is None else uploaded(source.name, source.cases)
        if not cases:
            raise BadInput(f"{source.name}: there is no case to run in it")
        suites[source.name] = cases
        for case in cases:
            if (other := chosen.setdefault(case.id, case)) is not case and other.digest != case.digest:
                raise BadInput(f"{source.name}: another suite has a different case named {case.id!r}")
    # A file that holds a drawn case under its id wins over the generator.
    drawn = {id: drawing.named(id) for id in drawing.whole_ids(request.cases) if id not in chosen}
    chosen |= {case.id: case for unit in drawn.values() for case in unit}
    globs = [drawn[glob][0].id if glob in drawn else glob for glob in request.cases]
    cases = select(tuple(chosen.values()), globs, matching_ids) if globs else tuple(chosen.values())
    if request.kernels and not request.cases:
        cases = _for_kernels(cases, request.kernels)
    if len(cases) > limits.MAX_CASES:
        raise BadInput(f"{len(cases):,} cases is past the limit of {limits.MAX_CASES:,} in a run")
    require_callers(request, cases, tuple(chosen.values()))
    # This is no refusal, since the command that reproduces a case names all the suites of its run.
    ids = {case.id for case in cases}
    unused = [name for name, own in suites.items() if ids.isdisjoint(case.id for case in own)]
    notes = [f"Left out {listed(unused, _MOST_NAMED)}, of which no case was chosen."] if unused else []
    if request.count or request.seconds:
        notes.append("--case gives whole ids, so --count and --for draw nothing more.")
    return Selection(cases, tuple(notes))


def _for_kernels(cases: Sequence[Case], kernels: Sequence[KernelSource]) -> tuple[Case, ...]:
    """Every input of the other operators would take hours, and say nothing about a kernel."""
    operators = {kernel.operator for kernel in kernels}
    kept = tuple(case for case in cases if not case.piece or case.operator in operators)
    if len(kept) < len(cases) and (lacking := operators - {case.operator for case in kept}):
        raise BadInput(f"{min(lacking)} has no exhaustive case: only operators with one operand do.")
    return kept


def uploaded(name: str, packed: bytes) -> tuple[Case, ...]:
    cases = unpack(packed)
    for case in cases:
        try:
            if case.model:
                _check_model(case, case.model)
            if case.steps or not case.model:
                resolve(case)
        except BadInput as error:
            raise BadInput(f"{name}: case {case.id!r}: {error}") from None
    return cases


def _check_model(case: Case, model: Model) -> None:
    """Holds the names to one another. Only a worker can read the nodes themselves."""
    if case.place is None or not model.nodes:
        raise BadInput("a model's case needs its place and at least one node")
    # A case without outputs is not run, and may read what no tensor can carry.
    reads = (*outside_reads(model.nodes), *outside_operands(case.steps)) if case.outputs or case.steps else ()
    written = {name for node in model.nodes for name in node.writes}
    for kind, names, known in (
        ("input", reads, case.inputs),
        ("output", case.outputs, written.intersection(model.results)),
        ("expected output", case.expected, case.outputs),
    ):
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
