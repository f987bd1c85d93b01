"""A matrix's failures in groups, the worst first, each with the dimensions that go with it."""

from dataclasses import dataclass, replace

import numpy as np

from opfarm_results.analysis.model_causes import model_groups, model_highlight, spots
from opfarm_results.analysis.separation import Separation, separate
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.wording.highlights import Highlight, failure_groups, highlight
from opfarm_suites.tensor import Array


@dataclass(frozen=True)
class Explanation:
    highlight: Highlight
    separation: Separation


def explain(matrix: Matrix, limit: int) -> tuple[list[Explanation], int]:
    """The worst groups, and how many there are in all. Those of models come first."""
    plain = matrix.without_models
    of_models, groups = model_groups(matrix), failure_groups(plain)
    explained = [
        Explanation(model_highlight(matrix, g), _separation(matrix, spots(g))) for g in of_models[:limit]
    ]
    explained += (
        Explanation(highlight(plain, g), _separation(plain, g)) for g in groups[: limit - len(explained)]
    )
    return explained, len(of_models) + len(groups)


def _separation(matrix: Matrix, group: Array) -> Separation:
    """A target is a witness for the other side if, of what some failing target failed, it passed all it ran.

    One that ran none of those cases, failed them in another way, or was inconclusive, says nothing about
    this group.
    """
    failing = np.unique(group["column"])
    passed, failed = (among(matrix.grid["status"], statuses) for statuses in ((Status.PASS,), FAILURES))
    in_doubt = failed | among(matrix.grid["status"], (Status.INCONCLUSIVE,))
    passing = np.zeros(len(matrix.columns), bool)
    for cases in {tuple(group["case"][group["column"] == column].tolist()) for column in failing}:
        passing |= passed[:, list(cases)].any(axis=1) & ~in_doubt[:, list(cases)].any(axis=1)
    passing[failing] = False
    targets = [column.target for column in matrix.columns]
    found = separate([targets[i] for i in failing], [targets[i] for i in np.flatnonzero(passing)])
    unwell = failed[:, np.unique(group["case"])].any(axis=1) & ~passing
    return replace(found, aside=int(unwell.sum()) - failing.size)
