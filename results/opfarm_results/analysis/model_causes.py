"""The failures of models by cause, across models and targets, for `explain`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.models import JudgedModel, Verdict, by_column, models_of
from opfarm_results.text import listed, plural
from opfarm_results.wording import commands, culprits, evidence, models, nodes
from opfarm_results.wording.highlights import Highlight
from opfarm_suites.tensor import Array

_NAMES = 15


class Failure(NamedTuple):
    model: JudgedModel
    verdict: Verdict
    case: int


def model_groups(matrix: Matrix) -> list[list[Failure]]:
    """Nodes are grouped by operator and cause. A whole counts only where no node explains its failure."""
    groups: defaultdict[object, list[Failure]] = defaultdict(list)
    for model, verdict in by_column(models_of(matrix)):
        cases = verdict.failing or ([] if verdict.lead is None else [verdict.lead])
        for case, entry in zip(cases, matrix.entries(verdict.column, cases), strict=True):
            subject = entry.case.operator if verdict.failing else (case, verdict.culprits)
            groups[subject, nodes.does(entry)].append(Failure(model, verdict, case))
    return list(groups.values())


def spots(group: Sequence[Failure]) -> Array:
    return np.array([(each.verdict.column, each.case) for each in group], [("column", "u4"), ("case", "u4")])


def model_highlight(matrix: Matrix, group: Sequence[Failure]) -> Highlight:
    _, verdict, case = group[0]
    entry = matrix.entry(verdict.column, case)
    titles = listed(list(dict.fromkeys(models.title(each.model) for each in group)), 3)
    where = f"{titles} on {named(matrix.columns, spots(group)['column'])}"
    names = [nodes.name(matrix.cases[each].place) for each in dict.fromkeys(each.case for each in group)]
    if verdict.failing:
        assert entry.case.place
        title = (
            f"{nodes.operator(entry.case)} {nodes.does(entry)} in {plural(len(names), 'node')} of {where}."
        )
        subject = f"{names[0]}, {nodes.call(entry.case.place)}"
    else:
        title, subject = (
            f"{where}: {culprits.of_whole(matrix, verdict, entry).text}",
            evidence.case_name(entry),
        )
    return Highlight(
        title=title,
        spot=(verdict.column, case),
        case=subject,
        on=entry.column.label,
        observed=nodes.wrong(entry, matrix.profile),
        excess=f"The others: {listed(names[1:], _NAMES)}." if names[1:] else "",
        command=commands.shrinking(entry) if culprits.is_of_device(entry) else "",
    )
