"""Which cases call a user's kernel. Its column holds only those, since the rest would pass without it."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from opfarm_orchestrator.protocol import KernelSource, RunRequest
from opfarm_results.records import float16
from opfarm_results.records.records import Scope, Target
from opfarm_results.text import listed, plural
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import units
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.graph import Graph
from opfarm_suites.operators.resolve import resolve
from opfarm_worker.backend import Float16Mode
from opfarm_worker.protocol.inventory import KERNEL
from opfarm_worker.protocol.kernel_calls import why_unserved
from opfarm_worker.protocol.kernel_rules import call_of

_MOST_NAMED = 3


@dataclass(frozen=True)
class Calls:
    """How some cases stand to the kernel for one operator, in one float16 mode."""

    served: tuple[int, ...]
    """The positions of the cases that call the kernel."""
    unserved: dict[int, str]
    """Why no kernel takes the operator in the form that a case has, by the case's position."""

    @classmethod
    def among(cls, cases: Sequence[Case], operator: str, mode: str = Float16Mode.FLOAT32) -> "Calls":
        call, served, unserved = call_of(operator), [], {}
        for position, case in enumerate(cases):
            if any(step.operator == operator for step in case.steps):
                graph = resolve(case)
                steps = (step for step in graph.steps if step.operator == operator)
                reasons = (why_unserved(call, step, graph, mode) for step in steps)
                if reason := next(filter(None, reasons), None):
                    unserved[position] = reason
                elif _reaches_an_output(graph, operator):
                    served.append(position)
        return cls(tuple(served), unserved)


@dataclass(frozen=True)
class Narrowed:
    cases: Sequence[Case]
    targets: tuple[Target, ...]
    notes: tuple[str, ...] = ()


def require_callers(request: RunRequest, chosen: Sequence[Case], suites: Sequence[Case]) -> None:
    """Refuses a kernel that no chosen case calls. `suites` holds the cases that `--case` chose from."""
    for kernel in request.kernels:
        if not (calls := Calls.among(chosen, kernel.operator)).served:
            raise BadInput(f"{_uncalled(kernel, chosen, calls)} {_advice(request, kernel, suites)}")


def narrowed(kernels: Sequence[KernelSource], cases: Sequence[Case], targets: Sequence[Target]) -> Narrowed:
    """Drops the targets whose kernel no case calls, and the cases that no target is then to answer."""
    if not kernels:
        return Narrowed(cases, tuple(targets))
    groups = _by_kernel(targets)
    calls = {kind: Calls.among(cases, *kind) for kind in groups}
    for kernel in kernels:
        own = [each for (operator, _), each in calls.items() if operator == kernel.operator]
        if not any(each.served for each in own):
            raise BadInput(f"{_uncalled(kernel, cases, own[0])} Choose other cases, or another float16 mode.")
    notes = tuple(
        f"Left out of the columns of {operator}'s kernel: {plural(len(each.unserved), 'case')} that it "
        f"cannot compute, such as {_example(cases, each)}."
        for (operator, _), each in calls.items()
        if each.unserved
    )
    idle = {id for kind, ids in groups.items() if not calls[kind].served for id in ids}
    kept = tuple(target for target in targets if target.id not in idle)
    if all(KERNEL in target.files for target in kept):
        called = {cases[position].id for each in calls.values() for position in each.served}
        cases = tuple(chain(*(unit for unit in units(cases) if any(case.id in called for case in unit))))
    return Narrowed(cases, kept, tuple(dict.fromkeys(notes)))


def scopes_of(cases: Sequence[Case], targets: Sequence[Target]) -> tuple[Scope, ...]:
    return tuple(
        Scope(targets=tuple(ids), cases=Calls.among(cases, *kind).served)
        for kind, ids in _by_kernel(targets).items()
    )


def _by_kernel(targets: Sequence[Target]) -> dict[tuple[str, str], list[str]]:
    """The ids of the targets that have a kernel, by its operator and their float16 mode."""
    groups = defaultdict(list)
    for target in targets:
        if KERNEL in target.files:
            operator = target.dimensions[KERNEL].partition("=")[0]
            groups[operator, target.dimensions.get(float16.OPTION, Float16Mode.FLOAT32)].append(target.id)
    return groups


def _reaches_an_output(graph: Graph, operator: str) -> bool:
    needed = set(graph.outputs)
    for step in reversed(graph.steps):
        if needed.intersection(step.outputs):
            if step.operator == operator:
                return True
            needed.update(step.operands)
    return False


def _uncalled(kernel: KernelSource, cases: Sequence[Case], calls: Calls) -> str:
    but = f" It cannot compute {_example(cases, calls)}." if calls.unserved else ""
    return f"no chosen case calls the kernel {kernel.operator}={kernel.name}, so nothing would test it.{but}"


def _example(cases: Sequence[Case], calls: Calls) -> str:
    position, reason = next(iter(calls.unserved.items()))
    return f"{cases[position].id} (it {reason})"


def _advice(request: RunRequest, kernel: KernelSource, suites: Sequence[Case]) -> str:
    for names, cases in _sources(request, suites):
        if callers := [cases[position] for position in Calls.among(cases, kernel.operator).served]:
            callers.sort(key=lambda case: case.operator != kernel.operator)
            own = f"{kernel.operator}/"
            glob = f"{own}*" if callers[0].id.startswith(own) else callers[0].id
            flags = [
                *(("--suite", name) for name in names),
                ("--case", glob),
                *(("--backend", spec) for spec in request.backends),
                ("--kernel", f"{kernel.operator}={kernel.path or kernel.name}"),
            ]
            ids = listed([case.id for case in callers], _MOST_NAMED)
            return f"These do: {ids}. For example: {shlex.join(['opfarm', 'run', *chain(*flags)])}"
    return "No built-in case calls it either."


def _sources(request: RunRequest, suites: Sequence[Case]) -> Iterator[tuple[list[str], Sequence[Case]]]:
    """Where to look for cases that call a kernel: the user's own suites first."""
    yield [source.name for source in request.suites], suites
    yield ["standard"], built_in("standard").cases
