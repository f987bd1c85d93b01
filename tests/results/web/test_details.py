import json

import pytest

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web import details
from opfarm_suites.errors import BadInput
from tests.results.samples import case, stored, target


@pytest.fixture
def matrix(store):
    cases = [case(f"{row}/float32/{n}") for row in ("abs", "cos", "exp") for n in range(2)]
    columns = (target("a"), 20, 30, 99, "crash", 11, 0), (target("b"), 0, 1, 0, 0, 0, 0)
    return Matrix.load(store, [stored(store, "r", cases, *columns)])


def kept(row):
    return [sorted(map(int, cell["cases"])) for cell in json.loads(row)]


def test_a_file_keeps_the_worst_cases_and_the_site_all(matrix):
    assert kept(details.worst_of_each_row(matrix)[0]) == [[0, 1], [1]]
    assert [list(cell.cases) for cell in details.whole_row(matrix, 0)] == [[0, 1], [0, 1]]
    with pytest.raises(BadInput, match="no row 3"):
        details.whole_row(matrix, 3)


def test_a_huge_matrix_keeps_only_the_worst_failure_of_its_worst_rows(matrix, monkeypatch):
    monkeypatch.setattr(details, "RESULTS_READ", 4)
    monkeypatch.setattr(details, "_BATCH", 1)

    assert list(map(kept, details.worst_of_each_row(matrix))) == [[[1], []], [[3], []], [[], []]]
