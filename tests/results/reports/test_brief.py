"""The terminal's table, folded to a height."""

import random
import re

import pytest

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.wording.folding import height_of
from tests.results.model_samples import model, off, right
from tests.results.samples import case, inconclusive, stored, target

CASES = [case(f"op{number}/float32/usual") for number in range(200)]


def text(matrix, **options):
    return reports.render(matrix, "table", **options).decode()


def flat(text):
    return " ".join(text.split())


def matrix_of(store, *columns, cases=CASES, **fields):
    return Matrix.load(store, [stored(store, "r", cases, *columns, **fields)])


def column(name, odd=(), **dimensions):
    """It passes every case but those that `odd` gives by position."""
    return target(name, **dimensions), *(dict(odd).get(position, 0) for position in range(len(CASES)))


def test_passing_rows_become_a_count_and_the_worst_row_comes_first(store):
    matrix = matrix_of(store, column("numpy"), column("wgpu", {3: 50, 150: 900, 7: "unsupported"}))
    shown = text(matrix, height=60)

    assert [" ".join(line.split()) for line in shown.splitlines() if line.startswith("op")] == [
        "op150 float32 0 ok 900 FAIL",
        "op3 float32 0 ok 50 FAIL",
    ]
    assert "Of 400 results, 397 passed, 2 failed, 1 unsupported." in shown
    assert "Rows not shown: 1 with unsupported cases, 197 passing on every target." in shown
    assert shown.splitlines()[-2:] == [
        "Every row: opfarm report r",
        "Next: opfarm shrink op150/float32/usual --target wgpu --run r",
    ]


def test_a_matrix_that_fits_is_shown_whole(store):
    matrix = matrix_of(store, (target("numpy"), 0, 99), cases=CASES[:2])

    command = "opfarm shrink op1/float32/usual --target numpy --run r"
    assert text(matrix, height=60) == f"{text(matrix)}\nNext: {command}\n"


def test_the_command_names_the_kernel_of_a_kernels_column(store):
    matrix = matrix_of(store, column("wgpu", {0: 99}, kernel="op0=fast.wgsl"))

    assert "--target op0=fast.wgsl " in text(matrix, height=60)


def test_among_many_targets_the_table_keeps_those_that_need_a_look(store):
    matrix = matrix_of(store, *(column(f"t{n}", {5: 99} if n == 33 else {}) for n in range(40)))
    shown = text(matrix, height=60)

    assert re.search(r"^op5 float32 +99 FAIL$", shown, re.MULTILINE)
    assert "Every case passed on t0, t1, t2 and 36 more." in shown


def test_hundreds_of_failing_rows_are_each_shown_or_counted(store):
    shown = text(matrix_of(store, column("wgpu", dict.fromkeys(range(190), 99))), height=60)
    rows, findings = (len(re.findall(start, shown, re.MULTILINE)) for start in (r"^op\d", r"^  \d\. "))

    assert min(rows, findings) >= 3
    assert f"Rows not shown: {190 - rows} failing, 10 passing on every target." in shown
    assert f"And {190 - findings} more findings" in shown


@pytest.mark.parametrize(
    ("result", "counted"),
    [
        (inconclusive(), "1 inconclusive"),
        ("error", "1 in error"),
        (None, "1 missing"),
        ("unsupported", "1 unsupported"),
        ("timeout", "1 timed out"),
    ],
)
def test_what_is_not_a_pass_is_counted_even_among_hundreds_of_failures(store, result, counted):
    matrix = matrix_of(store, column("wgpu", {**dict.fromkeys(range(190), 99), 199: result}))

    for width, height in ((100, 60), (40, 20)):
        assert counted in flat(text(matrix, width=width, height=height))


def test_an_absent_worker_is_the_first_note(store):
    matrix = matrix_of(store, column("wgpu", dict.fromkeys(range(190), 99)), absent=("studio",))

    assert "Notes Absent, so results are lacking there: studio." in flat(text(matrix, height=40))
    assert "with 1 worker absent" in flat(text(matrix, width=40, height=15))


@pytest.mark.parametrize("targets", [1, 6, 40])
def test_it_never_passes_its_height(store, targets):
    dice = random.Random(targets)
    kinds = [0, 0, 0, 99, inconclusive(), None, "error", "unsupported", ("crash", "a long log " * 50)]
    cases = [*CASES[:80], case(f"{'宽' * 150}/float16/{'long' * 40}"), *model()]
    columns = [
        (
            target(f"backend-{n}", device_name="A Graphics Card " * (n % 3)),
            *dice.choices(kinds, k=80),
            10**6,
            *(dice.choice([right(), off(), "unsupported"]) for _ in model()),
        )
        for n in range(targets)
    ]
    matrix = matrix_of(store, *columns, cases=cases)

    for width, height in ((40, 10), (40, 25), (40, 60), (80, 40), (100, 60), (250, 60)):
        shown = text(matrix, width=width, height=height, color=width == 80)
        assert height_of(shown.splitlines(), width) <= height
        assert "Every row: opfarm report r" in shown


def test_a_models_verdict_and_culprit_stand_beside_a_folded_suite(store):
    passing, failing = (right(), 0, 0, 0, 0), (off(), 0, off(), 0, 0)
    columns = (*column("numpy"), *passing), (*column("wgpu"), *failing)
    shown = text(matrix_of(store, *columns, cases=[*CASES, *model()]), height=60)

    assert re.search(r"numpy +pass", shown)
    assert re.search(r"wgpu +FAIL", shown)
    assert "Next: opfarm shrink m.onnx/Sqrt/1 --target wgpu --run r" in shown
