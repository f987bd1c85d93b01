"""What an exploration drew, and what it counted without keeping, in words."""

from collections.abc import Iterator

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run
from opfarm_results.records.statuses import PRECEDENCE
from opfarm_results.text import duration, listed, plural

_MOST_TARGETS = 8


def explored(matrix: Matrix) -> Iterator[str]:
    for run, ledger in zip(matrix.runs, matrix.ledgers, strict=True):
        if run.exploration:
            yield f"--seed {run.exploration.seed} draws the same cases again."
        if ledger:
            yield from _drawn(matrix, run, ledger)
    counted = [
        (column, counts) for column, counts in zip(matrix.columns, matrix.counted, strict=True) if counts
    ]
    for column, counts in counted[:_MOST_TARGETS]:
        words = [f"{counts[status]:,} {status}" for status in reversed(PRECEDENCE) if counts[status]]
        yield f"Counted and not kept, on {column.label}: {listed(words, len(words))}."
    if rest := counted[_MOST_TARGETS:]:
        yield f"The JSON report has the counts of {plural(len(rest), 'more target')}."


def _drawn(matrix: Matrix, run: Run, ledger: Ledger) -> Iterator[str]:
    so_far = "" if ledger.finished else ", and has not reached its end"
    yield (
        f"The exploration drew {plural(ledger.cases, 'case')} in {duration(ledger.seconds)}{so_far}. "
        "It kept its first round, and after that a few cases of each kind of failure."
    )
    if ledger.total and run.profile != matrix.profile.name:
        yield f"What it only counted was judged by its own profile, {run.profile}."
