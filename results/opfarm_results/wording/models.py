"""Models as the terminal and Markdown tell of them: a line for each target, folded to stay short."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.models import JudgedModel, Verdict
from opfarm_results.records.records import Status
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording import nodes
from opfarm_results.wording.culprits import Remark, next_command, remarks
from opfarm_results.wording.unjudged import unjudged
from opfarm_results.wording.wording import COUNTED, Tone

HEADER = ("target", "verdict", "nodes judged", "max error", "cosine")
LEGEND = (
    "Each node is judged alone, on the right inputs, so an error is not passed on. Max error and cosine "
    "compare the whole model's outputs with the right ones. A cosine of 1 is a match."
)
_MODELS = 3
"""More models than this are counted, and only the first failures are told in full."""
_TARGETS = 8
"""With more targets than this, those that fare alike share a line."""
_GROUPS = 5
"""Of more lines than this, the worst are kept, and the one that stands for the most targets."""
_WORDS: dict[Status, tuple[str, Tone]] = {
    Status.FAIL: ("FAIL", "bad"),
    Status.ERROR: ("error", "none"),
    Status.MISSING: ("unfinished", "none"),
    Status.INCONCLUSIVE: ("inconclusive", "mixed"),
    Status.UNSUPPORTED: ("unsupported", "none"),
    Status.PASS: ("pass", "good"),
}
"""A model has one of these statuses. The worst is first."""
_IN_PRECISION = {Status.FAIL: "NOT SAFE", Status.PASS: "safe"}


@dataclass(frozen=True)
class Line:
    target: str
    verdict: str
    judged: str
    error: str
    cosine: str
    tone: Tone

    @property
    def cells(self) -> tuple[str, ...]:
        """What HEADER names."""
        return self.target, self.verdict, self.judged, self.error, self.cosine


@dataclass(frozen=True)
class Group:
    """Targets on which a model fares alike. The remarks and the command are for the last line."""

    lines: list[Line]
    remarks: list[Remark]
    command: str


@dataclass(frozen=True)
class Account:
    title: str
    groups: list[Group]
    notes: list[str]


def accounts(matrix: Matrix, models: Sequence[JudgedModel]) -> list[Account]:
    if len(models) > _MODELS:
        failing = (
            replace(m, verdicts=tuple(v for v in m.verdicts if v.status is Status.FAIL)) for m in models
        )
        models = [model for model in failing if model.verdicts][:_MODELS]
    return [_account(matrix, model) for model in models]


def census(matrix: Matrix, models: Sequence[JudgedModel]) -> Iterator[str]:
    """Counts models that are too many to tell of, and names those that do not pass."""
    if len(models) <= _MODELS:
        return
    tallies: defaultdict[int, Counter[Status]] = defaultdict(Counter)
    for verdict in (verdict for model in models for verdict in model.verdicts):
        tallies[verdict.column][verdict.status] += 1
    alike = defaultdict(list)
    for column in sorted(tallies, key=lambda column: (-tallies[column][Status.FAIL], column)):
        alike[f"Of {plural(tallies[column].total(), 'model')}, {_tally(tallies[column])}"].append(column)
    for words, columns in list(alike.items())[:_TARGETS]:
        yield f"{words} on {named(matrix.columns, np.array(columns))}."
    if rest := sum(map(len, list(alike.values())[_TARGETS:])):
        yield f"The JSON report has the verdicts on {plural(rest, 'more target')}."
    for status, words in ((Status.FAIL, "Failing"), (Status.INCONCLUSIVE, "Inconclusive")):
        if names := [title(model) for model in models if model.worst.status is status]:
            yield f"{words}: {listed(names, 8)}."


def title(model: JudgedModel) -> str:
    return shorten(printable(model.name), 120) + (f" in {model.precision}" if model.precision else "")


def _word(model: JudgedModel, verdict: Verdict) -> tuple[str, Tone]:
    """A pass of some nodes alone is never called a pass of the model."""
    clean = verdict.status in (Status.PASS, Status.UNSUPPORTED)
    if clean and verdict.nodes.passed and verdict.whole_status is not Status.PASS:
        return "only nodes pass", "mixed"
    word, tone = _WORDS[verdict.status]
    return _IN_PRECISION.get(verdict.status, word) if model.precision else word, tone


def line(matrix: Matrix, model: JudgedModel, verdicts: Sequence[Verdict]) -> Line:
    """For targets that fare alike, with the worst figures of any output on any of them."""
    first = verdicts[0]
    wholes = (matrix.entry(each.column, each.whole) for each in verdicts if each.whole is not None)
    error, cosine = nodes.errors(output for whole in wholes for output in nodes.outputs(whole).values())
    others = f" and {len(verdicts) - 1:,} more" if len(verdicts) > 1 else ""
    word, tone = _word(model, first)
    return Line(
        target=matrix.columns[first.column].label + others,
        verdict=word,
        judged=f"{first.judged:,} of {first.nodes.total:,}" if first.nodes.total else "-",
        error=error,
        cosine=cosine,
        tone=tone,
    )


def _account(matrix: Matrix, model: JudgedModel) -> Account:
    alike = defaultdict(list)
    for verdict in model.verdicts:
        alike[verdict.whole_status, verdict.nodes, verdict.culprits].append(verdict)
    ranked = sorted(alike.values(), key=lambda verdicts: verdicts[0].rank)
    fold = len(model.verdicts) > _TARGETS
    shown = ranked
    if fold and len(ranked) > _GROUPS:
        shown = [*ranked[: _GROUPS - 1], max(ranked[_GROUPS - 1 :], key=len)]
    groups = [_group(matrix, model, [each] if fold else [[one] for one in each]) for each in shown]
    notes = list(unjudged(matrix, model))
    if rest := Counter(verdict.status for each in ranked if each not in shown for verdict in each):
        notes.insert(0, f"Of {plural(rest.total(), 'more target')}, {_tally(rest)}.")
    # What passes comes first, so that a terminal ends on what needs doing.
    groups.sort(key=lambda group: bool(group.remarks))
    return Account(title(model) + _outputs(matrix, model), groups, notes)


def _group(matrix: Matrix, model: JudgedModel, by_line: Sequence[Sequence[Verdict]]) -> Group:
    told = by_line[-1][0]
    said = list(remarks(matrix, model, told))
    if said and len(by_line) > 1:
        said.insert(0, Remark(f"These {len(by_line)} targets fare alike. On the last of them:"))
    return Group([line(matrix, model, verdicts) for verdicts in by_line], said, next_command(matrix, told))


def _outputs(matrix: Matrix, model: JudgedModel) -> str:
    """Says which outputs the figures are of."""
    wholes = (matrix.entry(each.column, each.whole) for each in model.verdicts if each.whole is not None)
    names = list(next(filter(None, map(nodes.outputs, wholes)), ()))
    if len(names) == 1:
        return f", with the output {shorten(printable(names[0]), 60)}"
    return f", by the worst of its {len(names):,} outputs" if names else ""


def _tally(counts: Counter[Status]) -> str:
    return listed(
        [f"{counts[status]:,} {COUNTED.get(status, 'passed')}" for status in _WORDS if counts[status]], 6
    )
