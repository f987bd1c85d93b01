import json

import pytest

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web import choosing, details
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
    assert kept(next(details.worst_of_each_row(matrix))) == [[0, 1], [1]]
    assert [list(cell.cases) for cell in details.whole_row(matrix, 0)] == [[0, 1], [0, 1]]
    with pytest.raises(BadInput, match="no row 3"):
        details.whole_row(matrix, 3)


@pytest.mark.parametrize(("most", "shown"), [(5, [0, 1, 2, 3, 4]), (4, [1, 2, 3, 4]), (1, [2, 3, 4])])
def test_a_huge_matrix_keeps_only_the_worst_failures_of_each_cell(store, monkeypatch, most, shown):
    monkeypatch.setattr(choosing, "RESULTS_READ", 4)
    monkeypatch.setattr(choosing, "FAILURES_KEPT", most)
    cases = [case(f"{row}/float32/{n}") for row in ("abs", "cos") for n in range(3)]
    matrix = Matrix.load(store, [stored(store, "r", cases, (target("a"), 20, 30, 99, "crash", 11, 0))])

    assert [each for row in details.worst_of_each_row(matrix) for each in kept(row)[0]] == shown
