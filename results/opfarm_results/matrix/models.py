"""A verdict on each model for each column, from those on its whole and its nodes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from opfarm_results.matrix.cells import Score
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, OWED, PRECEDENCE, STATUSES
from opfarm_suites.cases.model import Place
from opfarm_suites.tensor import DType


@dataclass(frozen=True)
class Verdict:
    """One model on one column. Cases are given by their positions in the matrix."""

    column: int
    whole: int | None
    """None where the column has no case for the whole, as after `--case`."""
    whole_status: Status | None
    nodes: Score
    failing: tuple[int, ...]
    """The nodes that fail alone, in the graph's order."""
    culprits: tuple[Place, ...]
    """Those nodes, or else the ones that a failure of the whole was narrowed to."""

    @property
    def status(self) -> Status:
        """Nodes that pass alone cannot speak for a whole that the target does not support."""
        if self.failing or self.whole_status in FAILURES:
            return Status.FAIL
        for status in (*OWED, Status.INCONCLUSIVE):
            if self.nodes[status] or self.whole_status is status:
                return status
        return self.whole_status or (Status.PASS if self.nodes.passed else Status.UNSUPPORTED)

    @property
    def rank(self) -> int:
        """The worst verdict has the lowest."""
        return PRECEDENCE.index(self.status)

    @property
    def judged(self) -> int:
        return self.nodes.passed + self.nodes.failed

    @property
    def lead(self) -> int | None:
        """The case that shows a failure best: the first culprit's, or else the whole's."""
        return self.failing[0] if self.failing else self.whole if self.whole_status in FAILURES else None


@dataclass(frozen=True)
class JudgedModel:
    name: str
    precision: DType | None
    wholes: tuple[int, ...]
    """There are several where a merge has several versions of the model."""
    nodes: tuple[int, ...]
    """In the graph's order."""
    verdicts: tuple[Verdict, ...]
    """A column that was asked for none of the model's cases has no verdict."""

    @property
    def cases(self) -> tuple[int, ...]:
        return *self.nodes, *self.wholes

    @property
    def worst(self) -> Verdict:
        return min(self.verdicts, key=lambda verdict: verdict.rank)


def models_of(matrix: Matrix) -> list[JudgedModel]:
    places = {index: case.place for index, case in enumerate(matrix.cases) if case.place}
    members: defaultdict[tuple[str, DType | None], list[int]] = defaultdict(list)
    for index, place in places.items():
        members[place.model, place.precision].append(index)
    columns = [_Column(matrix, column, places) for column in range(len(matrix.columns))] if places else []
    models = []
    for (name, precision), cases in members.items():
        wholes = tuple(case for case in cases if places[case].node is None)
        nodes = tuple(sorted(set(cases) - set(wholes), key=lambda case: (places[case].number, case)))
        verdicts = filter(None, (column.verdict(wholes, nodes) for column in columns))
        models.append(JudgedModel(name, precision, wholes, nodes, tuple(verdicts)))
    return models


def by_column(models: Sequence[JudgedModel]) -> list[tuple[JudgedModel, Verdict]]:
    """All verdicts, in the order in which each stored batch is read only once."""
    pairs = ((model, verdict) for model in models for verdict in model.verdicts)
    return sorted(pairs, key=lambda pair: pair[1].column)


class _Column:
    """A tree of test folders is thousands of tiny models, for which lists are far quicker than arrays."""

    def __init__(self, matrix: Matrix, column: int, places: dict[int, Place]) -> None:
        self._matrix, self._column, self._places = matrix, column, places
        self._planned: list[bool] = matrix.grid["planned"][column].tolist()
        self._statuses = [STATUSES[code] for code in matrix.grid["status"][column].tolist()]

    def verdict(self, wholes: Sequence[int], nodes: Sequence[int]) -> Verdict | None:
        statuses = self._statuses
        wholes, nodes = ([case for case in cases if self._planned[case]] for cases in (wholes, nodes))
        if not (wholes or nodes):
            return None
        whole = min(reversed(wholes), key=lambda case: PRECEDENCE.index(statuses[case]), default=None)
        counts = Counter(statuses[case] for case in nodes)
        failing = tuple(case for case in nodes if statuses[case] in FAILURES)
        culprits = tuple(self._places[case] for case in failing)
        if not failing and whole is not None and (found := self._matrix.confirmation(self._column, whole)):
            culprits = found.narrowed
        return Verdict(
            column=self._column,
            whole=whole,
            whole_status=None if whole is None else statuses[whole],
            nodes=Score(tuple(counts[status] for status in STATUSES)),
            failing=failing,
            culprits=culprits,
        )
