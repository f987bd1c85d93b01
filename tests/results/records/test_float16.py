import csv
import io

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Batch
from opfarm_results.wording.sheets import sheets
from tests.results.samples import case, result, run, stored, target

CASES = [case("add/float32/a"), case("add/float16/a"), case("exp/float16/a"), case("add/int32/a")]
PLAIN = target("a", "numpy", float16="float32")
NATIVE = target("b", "numpy,float16=native", float16="native")


def labels(matrix):
    return {table.dtype: [column.label for column in columns] for table, columns in sheets(matrix)}


def computed(store, on, *modes):
    store.create_run(made := run("r", on), [CASES])
    results = (result(i, 0).model_copy(update={"computed_as": mode}) for i, mode in enumerate(modes))
    store.add(Batch(id="job", run="r", target=on.id, shard=0, results=tuple(results)))
    return Matrix.load(store, [made])


def test_modes_fold_only_in_the_tables_where_they_agree(store):
    other = target("c", "wasmtime")
    columns = (PLAIN, 1, 0, 0, 0), (NATIVE, 1, 0, 0, 3), (other, 1, 0, 0, 0)
    matrix = Matrix.load(store, [stored(store, "r", CASES, *columns)])

    assert labels(matrix) == {
        "float32": ["numpy", "wasmtime"],
        "float16": ["numpy (float32)", "numpy (native)", "wasmtime"],
        "int32": ["numpy float16=float32", "numpy float16=native", "wasmtime"],
    }
    assert [cell.max_ulp for cell in list(sheets(matrix))[2][0].rows["add"]] == [0, 3, 0]


def test_a_silent_cast_shows_in_its_cell_and_in_the_notes(store):
    matrix = computed(store, NATIVE, None, "native", "float32", None)

    assert {row: cells[0].other_modes for row, cells in matrix.tables[1].rows.items()} == {
        "add": (),
        "exp": ("float32",),
    }
    for format, mark in {"table": "0 ok ~float32", "md": r"0 ok \~float32"}.items():
        text = reports.render(matrix, format).decode()
        assert text.count(mark) == 1
        assert "Computed as float16=float32, which is not the column" in text
    rows = csv.DictReader(io.StringIO(reports.render(matrix, "csv").decode()))
    assert [row["computed_as"] for row in rows] == ["", "native", "float32", ""]


def test_a_column_without_the_dimension_is_headed_by_what_its_results_say(store):
    matrix = computed(store, target("tfjs"), None, "float32", "float32", None)

    assert labels(matrix)["float16"] == ["tfjs (float32)"]
    assert "~" not in reports.render(matrix, "table").decode()
