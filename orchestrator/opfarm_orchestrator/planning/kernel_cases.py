"""Which cases call a user's kernel. Its column holds only those, since the rest would pass without it."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from opfarm_orchestrator.protocol import KernelSource, RunRequest
from opfarm_results.records import float16
from opfarm_results.records.records import Scope, Target
from opfarm_results.text import listed, plural, printable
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
from opfarm_worker.protocol.shader import Shader, is_shader, read_shader

_MOST_NAMED = 3


class _Kind(NamedTuple):
    """All that decides which cases call a target's kernel."""

    operator: str
    mode: str
    shader: Shader | None

    @property
    def title(self) -> str:
        return printable(self.shader.source) if self.shader else f"{self.operator}'s kernel"


@dataclass(frozen=True)
class Calls:
    """How some cases stand to the kernel for one operator, in one float16 mode."""

    served: tuple[int, ...]
    """The positions of the cases that call the kernel."""
    unserved: dict[int, str]
    """Why no kernel takes the operator in the form that a case has, by the case's position."""

    @classmethod
    def among(
        cls,
        cases: Sequence[Case],
        operator: str,
        mode: str = Float16Mode.FLOAT32,
        shader: Shader | None = None,
    ) -> "Calls":
        why_not = shader.why_unserved if shader else partial(why_unserved, call_of(operator), float16=mode)
        served, unserved = [], {}
        for position, case in enumerate(cases):
            if any(step.operator == operator for step in case.steps):
                graph = resolve(case)
                steps = (step for step in graph.steps if step.operator == operator)
                reasons = (why_not(step, graph) for step in steps)
                if reason := next(filter(None, reasons), None):
                    unserved[position] = reason
                elif _reaches_an_output(graph, operator):
                    served.append(position)
        return cls(tuple(served), unserved)

    @classmethod
    def of(cls, kernel: KernelSource, cases: Sequence[Case]) -> "Calls":
        return cls.among(cases, kernel.operator, shader=_shader_of(kernel))


@dataclass(frozen=True)
class Narrowed:
    cases: Sequence[Case]
    targets: tuple[Target, ...]
    notes: tuple[str, ...] = ()


def require_callers(request: RunRequest, chosen: Sequence[Case], suites: Sequence[Case]) -> None:
    """Refuses a kernel that no chosen case calls. `suites` holds the cases that `--case` chose from."""
    for kernel in request.kernels:
        if not (calls := Calls.of(kernel, chosen)).served:
            raise BadInput(f"{_uncalled(kernel, chosen, calls)} {_advice(request, kernel, suites)}")


def narrowed(kernels: Sequence[KernelSource], cases: Sequence[Case], targets: Sequence[Target]) -> Narrowed:
    """Drops the targets whose kernel no case calls, and the cases that no target is then to answer."""
    if not kernels:
        return Narrowed(cases, tuple(targets))
    groups = _by_kernel(targets, contents_of(kernels))
    calls = {kind: Calls.among(cases, *kind) for kind in groups}
    for kernel in kernels:
        own = [
            each
            for kind, each in calls.items()
            if (kind.operator, kind.shader) == (kernel.operator, _shader_of(kernel))
        ]
        if not any(each.served for each in own):
            raise BadInput(f"{_uncalled(kernel, cases, own[0])} Choose other cases, or another float16 mode.")
    notes = tuple(
        f"Left out of the columns of {kind.title}: {plural(len(each.unserved), 'case')} that it "
        f"cannot compute, such as {_example(cases, each)}."
        for kind, each in calls.items()
        if each.unserved
    )
    idle = {id for kind, ids in groups.items() if not calls[kind].served for id in ids}
    kept = tuple(target for target in targets if target.id not in idle)
    if all(KERNEL in target.files for target in kept):
        called = {cases[position].id for each in calls.values() for position in each.served}
        cases = tuple(chain(*(unit for unit in units(cases) if any(case.id in called for case in unit))))
    return Narrowed(cases, kept, tuple(dict.fromkeys(notes)))


def contents_of(kernels: Sequence[KernelSource]) -> Callable[[str], bytes]:
    """Finds a request's kernels by hash, as the store will."""
    return {hashlib.sha256(kernel.content).hexdigest(): kernel.content for kernel in kernels}.__getitem__


def scopes_of(
    cases: Sequence[Case], targets: Sequence[Target], blob: Callable[[str], bytes]
) -> tuple[Scope, ...]:
    return tuple(
        Scope(targets=tuple(ids), cases=Calls.among(cases, *kind).served)
        for kind, ids in _by_kernel(targets, blob).items()
    )


def _by_kernel(targets: Sequence[Target], blob: Callable[[str], bytes]) -> dict[_Kind, list[str]]:
    """The ids of the targets that have a kernel."""
    groups = defaultdict(list)
    for target in targets:
        if KERNEL in target.files:
            operator, _, name = target.dimensions[KERNEL].partition("=")
            shader = read_shader(blob(target.files[KERNEL])) if is_shader(name) else None
            mode = target.dimensions.get(float16.OPTION, Float16Mode.FLOAT32)
            groups[_Kind(operator, mode, shader)].append(target.id)
    return groups


def _shader_of(kernel: KernelSource) -> Shader | None:
    return read_shader(kernel.content) if is_shader(kernel.name) else None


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
        if callers := [cases[position] for position in Calls.of(kernel, cases).served]:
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
