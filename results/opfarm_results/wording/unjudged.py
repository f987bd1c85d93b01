"""A model's inconclusive cases, folded by reason, with the targets that disagree on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.models import JudgedModel
from opfarm_results.records.records import Status
from opfarm_results.text import listed, plural, shorten
from opfarm_results.wording import evidence, nodes

_REASONS = 3
_CAMPS = 4


def unjudged(matrix: Matrix, model: JudgedModel) -> Iterator[str]:
    cases, columns = model.cases, defaultdict(list)
    for verdict in model.verdicts:
        if verdict.nodes.inconclusive or verdict.whole_status is Status.INCONCLUSIVE:
            for case in matrix.with_status(verdict.column, cases, Status.INCONCLUSIVE):
                columns[case].append(verdict.column)
    by_reason = defaultdict(list)
    for case in filter(columns.__contains__, cases):
        by_reason[evidence.caveats(matrix.entry(columns[case][0], case), matrix.profile)].append(case)
    reasons = list(by_reason.items())
    for reason, alike in reasons[:_REASONS]:
        words = f"Not judged: {_named(matrix, alike)}. {shorten(reason, 240)}"
        yield f"{words} {_disagreement(matrix, alike, columns)}".rstrip()
    if rest := [case for _, alike in reasons[_REASONS:] for case in alike]:
        words = f"Not judged for other reasons: {_named(matrix, rest)}."
        yield f"{words} {_disagreement(matrix, rest, columns)}".rstrip()


def _named(matrix: Matrix, cases: Sequence[int]) -> str:
    return listed([nodes.name(matrix.cases[case].place) for case in cases], 1)


def _disagreement(matrix: Matrix, cases: Sequence[int], columns: dict[int, list[int]]) -> str:
    """Of the cases on which outputs differ, it shows the one that is furthest from its stand-in."""
    camps = {case: _camps(matrix, case, columns[case]) for case in cases if len(columns[case]) > 1}
    split = [case for case in camps if len(camps[case]) > 1]
    if not split:
        ran = any(nodes.outputs(matrix.entry(columns[case][0], case)) for case in camps)
        return "The targets give the same results there." if ran else ""
    errors = {case: [_error(matrix, camp[0], case) for camp in camps[case]] for case in split}
    worst = max(split, key=lambda case: max(errors[case]))
    sides = [
        f"{error:.3g} on {named(matrix.columns, np.array(camp))}"
        for error, camp in sorted(zip(errors[worst], camps[worst], strict=True), reverse=True)
    ]
    if len(sides) > _CAMPS:
        sides[_CAMPS - 1 : -1] = [f"{plural(len(sides) - _CAMPS, 'more figure')} between"]
    where = f"{len(split):,} of them, most on {_named(matrix, [worst])}" if len(cases) > 1 else "it"
    return f"The targets disagree on {where}. The max difference from a stand-in is {'; '.join(sides)}."


def _camps(matrix: Matrix, case: int, columns: Sequence[int]) -> list[list[int]]:
    """Groups the columns that gave the very same output."""
    camps = defaultdict(list)
    for column, hash in zip(columns, matrix.grid["output_hash"][columns, case].tolist(), strict=True):
        camps[hash].append(column)
    return list(camps.values())


def _error(matrix: Matrix, column: int, case: int) -> float:
    return max((each.max_abs_error for each in nodes.outputs(matrix.entry(column, case)).values()), default=0)
