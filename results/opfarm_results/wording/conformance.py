"""How many of a GPU's failures WGSL allows. A driver that conforms to it can fail a stricter profile."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.matrix.merging import Wgsl, is_held_to_wgsl
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.text import plural

_SENTENCES = 8


class Excused(NamedTuple):
    failures: int
    within: int
    """How many of the failures do not fail under the profile `wgsl`."""
    unpromised: int
    """In how many of `within` WGSL's rules say nothing about some or all of the elements that differ."""


def excused(matrix: Matrix, column: int) -> Excused | None:
    """Counts a column's failures by WGSL's rules. A column that is not held to them gives None."""
    if not is_held_to_wgsl(matrix.columns[column].target, matrix.profile):
        return None
    line = matrix.grid[column]
    standing = line["wgsl"][among(line["status"], FAILURES)]
    return Excused(standing.size, int((standing > Wgsl.OUTSIDE).sum()), int((standing == Wgsl.SILENT).sum()))


def within_wgsl(matrix: Matrix) -> Iterator[str]:
    """A sentence for each GPU target that has failures. Targets with the same counts share one."""
    alike: defaultdict[Excused, list[int]] = defaultdict(list)
    for column in range(len(matrix.columns)):
        if (found := excused(matrix, column)) and found.failures:
            alike[found].append(column)
    for found, columns in list(alike.items())[:_SENTENCES]:
        where = f"{'each of ' if len(columns) > 1 else ''}{named(matrix.columns, np.array(columns))}"
        silent = f" For {found.unpromised:,} of those, WGSL promises nothing." if found.unpromised else ""
        yield (
            f"Within WGSL's own rules: {found.within:,} of {plural(found.failures, 'failure')} "
            f"on {where}.{silent}"
        )
    if rest := sum(map(len, list(alike.values())[_SENTENCES:])):
        yield f"The JSON report has that count for {plural(rest, 'more target')}."
    if any(found.within for found in alike):
        yield "A conforming driver may fail in those ways. The profile wgsl leaves the other failures."
