"""The diff of two runs, cut to what a page can list, with the cell that each change opens."""

from collections import Counter

from opfarm_results.analysis.diff import Kind, Pair, diff, gaps, spelled
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.text import plural, printable
from opfarm_results.web.summary import PageStatus, exact
from opfarm_suites.record import Record

CHANGES_LISTED = 200
"""The most changes that are listed for one target."""


class PageChange(Record):
    kind: Kind
    worse: str
    node: str | None
    cell: tuple[str, str, str]
    """The data type, the row and the case."""
    old: tuple[PageStatus, int | str | None]
    new: tuple[PageStatus, int | str | None]


class PagePair(Record):
    title: str
    target: str
    dimensions: list[str]
    models: list[str]
    counts: dict[Kind, int]
    changes: list[PageChange]
    cut: bool


class PageDiff(Record):
    run: str
    tally: str
    notes: list[str]
    pairs: list[PagePair]
    """The targets on which anything changed, with the most regressions first."""


def changes(old: Matrix, new: Matrix) -> PageDiff:
    found = diff(old, new)
    cells = {case.id: (case.dtype, printable(case.row), printable(case.id)) for case in new.cases}
    targets = {column.label: printable(column.id) for column in new.columns}

    def shown(pair: Pair) -> PagePair:
        listed = [
            PageChange(
                kind=each.kind,
                worse=each.worse,
                node=each.node and printable(each.node),
                cell=cells[each.case],
                old=(PageStatus.of(each.old), each.old_ulp and exact(each.old_ulp)),
                new=(PageStatus.of(each.new), each.new_ulp and exact(each.new_ulp)),
            )
            for each in pair.changes[:CHANGES_LISTED]
        ]
        return PagePair(
            title=pair.title,
            target=targets[pair.new],
            dimensions=spelled(pair.dimensions),
            models=list(map(str, pair.models[:CHANGES_LISTED])),
            counts=Counter(change.kind for change in pair.changes),
            changes=listed,
            cut=len(listed) < len(pair.changes),
        )

    notes = [*found.notes(), *(f"{gap.capitalize()}." for gap in gaps(*found.pairs))]
    if same := [pair.compared for pair in found.pairs if not (pair.changes or pair.dimensions)]:
        notes.append(f"No change on {plural(len(same), 'target')}, in {plural(sum(same), 'result')}.")
    pairs = [shown(pair) for pair in found.pairs if pair.changes or pair.dimensions]
    pairs.sort(key=lambda pair: -pair.counts.get(Kind.REGRESSION, 0))
    return PageDiff(run=found.new, tally=found.tally, notes=notes, pairs=pairs)
