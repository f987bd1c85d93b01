"""The diff of two runs, cut to what a page can list, with the cell that each change opens."""

from collections import Counter

from opfarm_results.analysis.diff import Change, Pair, diff
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.text import printable
from opfarm_results.web.summary import exact, to_json

CHANGES_LISTED = 200
"""For each target."""


def changes(old: Matrix, new: Matrix) -> bytes:
    found = diff(old, new)
    cases = {case.id: case for case in new.cases}
    columns = {column.label: column for column in new.columns}

    def change(each: Change) -> dict[str, object]:
        case = cases[each.case]
        return {
            "kind": each.kind,
            "worse": each.worse,
            "cell": {"type": case.dtype, "row": printable(case.row), "case": printable(case.id)},
            "old": (each.old, each.old_ulp and exact(each.old_ulp)),
            "new": (each.new, each.new_ulp and exact(each.new_ulp)),
        }

    def pair(each: Pair) -> dict[str, object]:
        return each.model_dump(exclude={"changes"}) | {
            "target": printable(columns[each.new].id),
            "counts": Counter(change.kind for change in each.changes),
            "total": len(each.changes),
            "changes": [change(listed) for listed in each.changes[:CHANGES_LISTED]],
        }

    pairs = [pair(each) for each in found.pairs]
    return to_json(found.model_dump(exclude={"pairs"}) | {"pairs": pairs, "whole": found.whole})
