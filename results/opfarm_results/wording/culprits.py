"""What stands under a model's verdict: the nodes to blame, what did not run, and the next command."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.matrix.models import JudgedModel, Verdict
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.statuses import FAILURES
from opfarm_results.text import listed, plural, printable
from opfarm_results.wording import commands, nodes

_KINDS_IN_PRECISION = 3
_NARROWED = 6


@dataclass(frozen=True)
class Remark:
    text: str
    call: str = ""
    """The operator and shapes of the node that the text names."""
    evidence: str = ""


def remarks(matrix: Matrix, model: JudgedModel, verdict: Verdict) -> Iterator[Remark]:
    whole = None if verdict.whole is None else matrix.entry(verdict.column, verdict.whole)
    if verdict.failing:
        # A type can fall short in several ways, each of which needs its own remedy.
        kinds = _KINDS_IN_PRECISION if model.precision else 1
        failures = matrix.entries(verdict.column, verdict.failing)
        yield from _culprits(matrix, failures, kinds)
        if verdict.whole_status is Status.PASS:
            yield Remark("On these inputs, the whole model's outputs are still right.")
        if not all(map(is_of_device, failures)):
            yield Remark("Keep the nodes that overflow or underflow in float32, or change those numbers.")
    elif whole and whole.status in FAILURES:
        yield of_whole(matrix, verdict, whole)
    if words := _not_run(matrix, model, verdict, whole):
        yield Remark(words)


def next_command(matrix: Matrix, verdict: Verdict) -> str:
    if verdict.lead is None:
        return ""
    entry = matrix.entry(verdict.column, verdict.lead)
    if entry.run and not is_of_device(entry):
        return shlex.join(["opfarm", "explain", printable(entry.run.id)])
    return commands.shrinking(entry)


def is_of_device(failure: Entry) -> bool:
    """A number that the type cannot hold is no fault of the device, so there is nothing to shrink."""
    return Finding.OUT_OF_RANGE not in failure.faults


def _by_kind(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Folds failures by operator and cause, keeping their order."""
    kinds = defaultdict(list)
    for entry in entries:
        kinds[entry.case.operator, nodes.does(entry)].append(entry)
    return list(kinds.values())


def _culprits(matrix: Matrix, entries: Sequence[Entry], most: int) -> Iterator[Remark]:
    kinds = _by_kind(entries)
    for first, *alike in kinds[:most]:
        assert first.case.place
        text = f"Node {nodes.name(first.case.place)} {nodes.does(first)}"
        if alike:
            text += f", like {plural(len(alike), f'more {nodes.operator(first.case)} node')}"
        yield Remark(f"{text}.", nodes.call(first.case.place), nodes.wrong(first, matrix.profile))
    if rest := [entry.case for kind in kinds[most:] for entry in kind]:
        yield Remark(f"Also failing: {_counted(rest)}.")


def of_whole(matrix: Matrix, verdict: Verdict, whole: Entry) -> Remark:
    text = f"The whole model {nodes.does(whole)}"
    text += ", though no node fails alone." if verdict.judged else "."
    wrong = nodes.wrong(whole, matrix.profile)
    if not verdict.culprits:
        return Remark(f"{text} It was not narrowed to fewer nodes.", evidence=wrong)
    names = listed([nodes.name(place) for place in verdict.culprits], _NARROWED)
    calls = "; ".join(nodes.call(place) for place in verdict.culprits[:2])
    calls += "; ..." if len(verdict.culprits) > 2 else ""
    return Remark(f"{text} The fewest nodes that still fail together: {names}.", calls, wrong)


def _not_run(matrix: Matrix, model: JudgedModel, verdict: Verdict, whole: Entry | None) -> str:
    sentences = []
    ran = verdict.nodes.total - verdict.nodes.unmeasured
    if whole is None:
        sentences.append(f"The whole model was not tried here, only {plural(ran, 'node')} of it.")
    elif whole.status is Status.UNSUPPORTED:
        only = f", so only {ran:,} of its {verdict.nodes.total:,} nodes ran, each alone" if ran else ""
        sentences.append(f"The whole model is unsupported here{only}.")
        if not (ran and verdict.nodes[Status.UNSUPPORTED]):
            return f"{sentences[0]} {nodes.cause(whole, matrix.profile)}"
    if verdict.nodes[Status.UNSUPPORTED]:
        unsupported = matrix.with_status(verdict.column, model.nodes, Status.UNSUPPORTED)
        sentences.append(f"Unsupported: {_counted(matrix.cases[case] for case in unsupported)}.")
    return " ".join(sentences)


def _counted(cases: Iterable[CaseInfo]) -> str:
    counts = Counter(map(nodes.operator, cases))
    return f"{plural(counts.total(), 'node')} of {listed(list(counts), 5)}"
