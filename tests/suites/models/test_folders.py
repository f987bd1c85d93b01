"""ONNX's test folders as suites, and what `suite check` makes of them."""

import shutil

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from opfarm_results.measuring.check import check
from opfarm_suites import files
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.models import folders
from tests.suites.models.model_files import NEGATION, saved
from tests.support import needs

X = np.float32([1, 2])
SPLIT = "g (float[3] x, int64[2] sizes) => (seq(float) y) { y = SplitToSequence(x, sizes) }"


def written(folder, graph, inputs, outputs, data_set=0, **weights):
    saved(folder / "model.onnx", graph, **weights)
    (data := folder / f"test_data_set_{data_set}").mkdir()
    for kind, values in (("input", inputs), ("output", outputs)):
        for number, value in enumerate(values):
            make = {list: numpy_helper.from_list, np.ndarray: numpy_helper.from_array}.get(type(value))
            (data / f"{kind}_{number}.pb").write_bytes((make(value) if make else value).SerializeToString())
    return folder


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / ".shelf")


@pytest.fixture
def checked(tmp_path, shelf):
    """The words of the one disagreement or skip, or else None."""

    def checked(*folder, **weights):
        done = check(files.load(written(tmp_path / "t", *folder, **weights), shelf), shelf)
        (words,) = (
            *(each.words for each in done.disagreements),
            *(f"skipped: {each.reason}" for each in done.skipped),
            *[None] * done.agree,
        )
        return words

    return checked


def test_folders_are_found_in_order_and_only_with_a_data_set(tmp_path):
    for name in ("b", "a/z", "a-1", ".hidden/c"):
        written(tmp_path / name, NEGATION, [X], [-X])
    saved(tmp_path / "bare" / "model.onnx")
    assert folders.find(tmp_path) == [tmp_path / name for name in ("a/z", "a-1", "b")]
    assert folders.find(tmp_path / "b") == [tmp_path / "b"]


def test_each_of_several_data_sets_is_a_model(tmp_path, shelf):
    for number in (10, 2):
        written(tmp_path, NEGATION, [X * number], [-X * number], number)
    wholes = [case for case in folders.read(tmp_path, "t", shelf).cases if case.expected]
    assert {case.id: case.expected["y"].make().tolist() for case in wholes} == {
        "t/test_data_set_2/whole": [-2, -4],
        "t/test_data_set_10/whole": [-10, -20],
    }
    assert wholes[0].id == "t/test_data_set_2/whole"


@pytest.mark.parametrize(
    ("graph", "inputs", "outputs"),
    [
        (NEGATION, [X], [-X * np.float32(1.0009)]),
        (
            "g (double[2] x) => (double[2] y) { y = Log(x) }",
            [np.array([-1.0, 0])],
            [np.array([np.nan, -np.inf])],
        ),
        (SPLIT, [np.float32([1, 2, 3]), np.array([2, 1])], [[X, np.float32([3])]]),
        (
            "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }",
            [numpy_helper.from_array(X, "b"), numpy_helper.from_array(X * 3, "a")],
            [X * 2],
        ),
        (
            "g (bfloat16[2] x) => (float[2] y) { y = Cast <to = 1> (x) }",
            [X.astype(ml_dtypes.bfloat16).view(np.uint16)],
            [X],
        ),
        (
            "g (optional(seq(float)) x) => (optional(seq(float)) y) { y = Identity(x) }",
            [numpy_helper.from_optional([X])],
            [numpy_helper.from_optional([X])],
        ),
    ],
    ids=["tolerance", "doubles", "sequence", "named", "old bfloat16", "optional"],
)
def test_right_outputs_agree(checked, graph, inputs, outputs):
    assert checked(graph, inputs, outputs) is None


def test_an_input_with_an_initializer_needs_no_file(checked):
    assert (
        checked("g (float[2] w, float[2] x) => (float[2] y) { y = Sub(x, w) }", [X * 3], [X * 2], w=X) is None
    )


@pytest.mark.parametrize(
    ("graph", "inputs", "outputs", "words"),
    [
        (
            NEGATION,
            [X],
            [np.float32([-1, -2.003])],
            "y[1] is -2.003 in the file and -2.0 by the reference; 1 of 2 outside rtol 0.001 and atol 1e-07",
        ),
        (NEGATION, [X], [-X[None]], "y is float32[1,2] in the file and float32[2] by the reference"),
        (
            "g (int32 x) => (int32 y) { y = Neg(x) }",
            [np.int32([5000])],
            [np.int32([-5001])],
            "1 of 1 unequal",
        ),
        (
            SPLIT,
            [np.float32([1, 2, 3]), np.array([1, 2])],
            [[X, np.float32([3])]],
            "y is sequence(float32[2], float32[1]) in the file and sequence(float32[1], float32[2]) by",
        ),
        (
            "g (string[2] x) => (string[2] y) { y = Identity(x) }",
            [np.array(["a", "b"], object)],
            [np.array(["a", "cd"], object)],
            "y[1] is cd in the file and b by the reference",
        ),
        (NEGATION, [X], [], "skipped: it has no expected outputs"),
        (
            "g (float[2] x) => (float[2] y) { r = RandomUniformLike <low = 1.0> (x)  y = Mul(x, r) }",
            [X],
            [X],
            "skipped: RandomUniformLike draws random numbers",
        ),
    ],
    ids=["float", "shape", "integer", "sequence", "string", "unstated", "stand-in"],
)
def test_other_outputs_disagree_or_are_skipped(checked, graph, inputs, outputs, words):
    assert words in checked(graph, inputs, outputs)


def test_a_folder_may_state_its_own_tolerance(tmp_path, checked):
    (tmp_path / "t").mkdir()
    (tmp_path / "t" / "data.json").write_text('{"rtol": 0.1, "model_name": "t"}')
    assert checked(NEGATION, [X], [np.float32([-1.05, -3])]).endswith(
        "1 of 2 outside rtol 0.1 and atol 1e-07"
    )


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("test_data_set_0/input_0.pb", None, "has no input_0.pb, for the model's input 'x'"),
        ("test_data_set_0/input_0.pb", numpy_helper.from_array(X).SerializeToString()[:-1], "is truncated"),
        (
            "test_data_set_0/input_0.pb",
            numpy_helper.from_array(np.ones(2)),
            "holds float64, and the model says",
        ),
        ("test_data_set_0/input_0.pb", TensorProto(data_location=TensorProto.EXTERNAL), "names another file"),
        ("test_data_set_0/output_1.pb", numpy_helper.from_array(X), "is one too many"),
        ("data.json", b'{"rtol": -1}', "must be a JSON object"),
        ("data.json", b"[", "must be a JSON object"),
    ],
)
def test_a_broken_file_is_named(tmp_path, shelf, name, content, words):
    file = written(tmp_path, NEGATION, [X], [-X]) / name
    if content is None:
        file.unlink()
    else:
        file.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    with pytest.raises(BadInput, match=words) as refusal:
        folders.read(tmp_path, "t", shelf)
    assert file.name in str(refusal.value)


def test_the_shared_folders_agree(shelf):
    for name in ("onnx-test-folder", "conv-same-padding"):
        assert check(files.load(needs.outside_data(f"failing/{name}"), shelf), shelf).agree == 1


def test_the_commands_show_and_check_a_tree(opfarm):
    tree = opfarm.folder / "tree"
    written(tree / "right", NEGATION, [X], [-X])
    written(tree / "wrong", NEGATION, [X], [X])
    shutil.copytree(written(tree / "bare", NEGATION, [X], []), tree / "bare too")
    written(tree / "broken", NEGATION, [], [])

    done = opfarm("suite", "check", "tree", "tree/right/model.onnx", status=1)
    assert done.stdout.startswith("tree/wrong: y[0] is 1.0 in the file and -1.0 by the reference")
    assert done.stdout.endswith("\n1 agree, 1 disagree, 4 skipped\n")
    broken, bare = done.stderr.splitlines()
    assert broken.startswith("skipped tree/broken: ")
    assert bare == "skipped 3, such as tree/bare: it has no expected outputs"

    rows = opfarm("suite", "show", "tree/right").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["right/whole", "right/Neg/0"]
    assert "cannot be written as JSON" in opfarm("suite", "show", "tree/right", "--json", status=2).stderr


@pytest.mark.parametrize(
    ("graph", "inputs", "outputs"),
    [
        (
            "g (int64 n) => (float[3] y) { y = HannWindow <periodic = 0> (n) }",
            [np.array(3)],
            [np.float32([0, 1, 0])],
        ),
        (
            "g (float[2] x) => (optional(float[2]) y) { y = Optional(x) }",
            [X],
            [numpy_helper.from_optional(X)],
        ),
        (
            """g (float[N] x, bool one) => (y) { z = Neg(x)  y = If(one) <
                then_branch = t () => (a) <int64[1] axes = {0}> { a = Squeeze(z, axes) },
                else_branch = e () => (b) { b = Identity(z) }> }""",
            [X, np.array(False)],
            [-X],
        ),
    ],
    ids=["floats from integers", "optional output", "untaken branch of another shape"],
)
def test_onnxruntime_passes_unusual_folders(opfarm, graph, inputs, outputs):
    written(opfarm.folder / "t", graph, inputs, outputs)
    opfarm("run", "t", "--backend", "onnxruntime:cpu")
    assert set(opfarm.statuses().values()) == {"pass"}
