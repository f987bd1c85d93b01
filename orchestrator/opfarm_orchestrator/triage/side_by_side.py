"""What `try` shows: each answer beside the reference, with the targets that agree as one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.measurement import Scalar
from opfarm_results.records.records import Status
from opfarm_results.records.spelling import show
from opfarm_results.records.statuses import FAILURES
from opfarm_results.wording import evidence
from opfarm_results.wording.wording import label
from opfarm_suites.cases.case import Case
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.evaluation import is_elementwise
from opfarm_suites.reference.reference import evaluate


@dataclass(frozen=True)
class Group:
    """Targets that gave the same bits, or the same reason for giving none."""

    letter: str
    entries: tuple[Entry, ...]

    @property
    def sample(self) -> tuple[Scalar, ...]:
        result = self.entries[0].result
        return result.sample if result else ()

    @property
    def targets(self) -> str:
        return ", ".join(label(entry.column) for entry in self.entries)


def grouped(entries: Sequence[Entry]) -> list[Group]:
    """Groups equal answers. Those that pass come first, and then the nearest."""
    alike = defaultdict(list)
    for entry in entries:
        result = entry.result
        answer = result and (result.measurement.output_hash if result.measurement else result.detail[:60])
        alike[entry.status, answer].append(entry)
    groups = sorted(alike.values(), key=lambda g: (list(Status).index(g[0].status), _max_ulp(g[0]) or 0))
    return [Group(_letter(number), tuple(group)) for number, group in enumerate(groups)]


def value_rows(case: Case, groups: Sequence[Group]) -> Iterator[list[str]]:
    """A heading, and a row for each element that was kept of the first output."""
    if not (groups := [group for group in groups if group.sample]):
        return
    graph, inputs, count = resolve(case), case.make_inputs(), min(len(group.sample) for group in groups)
    right = evaluate(graph, inputs)[case.outputs[0]]
    if is_elementwise(graph):
        columns = [Scalar.first(np.broadcast_to(x, right.shape), count) for x in inputs.values()]
        names = [", ".join(map(show, operands)) for operands in zip(*columns, strict=True)]
    else:
        names = [str(list(index)) for _, index in zip(range(count), np.ndindex(right.shape), strict=False)]
    yield [
        ", ".join(inputs) if is_elementwise(graph) else "element",
        "reference",
        *(g.letter for g in groups),
    ]
    for place, (name, value) in enumerate(zip(names, Scalar.first(right, count), strict=True)):
        yield [name, show(value), *(show(group.sample[place]) for group in groups)]


def verdict(entries: Sequence[Entry], profile: Profile) -> str:
    """Words the verdict on entries that have the same answer."""
    first = entries[0]
    if first.status is Status.PASS:
        distance = _max_ulp(first)
        unit = " ULP" if first.case.dtype.is_float else ""
        words = ["pass"]
        if distance:
            words.append(f"within {distance:,}{unit}")
        elif distance == 0 and not first.findings:
            words.append("exact")
        summary = ", ".join([*words, *first.findings])
        return ": ".join(filter(None, (summary, evidence.caveats(first, profile))))
    natures = dict.fromkeys(str(entry.confirmation or "not confirmed") for entry in entries)
    status = f"{first.status.upper()} ({'; '.join(natures)})" if first.status in FAILURES else first.status
    return f"{status}: {evidence.explain(first, profile)}"


def _max_ulp(entry: Entry) -> int | None:
    return entry.result.measurement.max_ulp if entry.result and entry.result.measurement else None


def _letter(number: int) -> str:
    return chr(ord("A") + number % 26) + str(number // 26 or "")
