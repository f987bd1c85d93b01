"""What people paste after `opfarm try`."""

import io

import numpy as np
import pytest

from opfarm_orchestrator.triage.twins import with_twins
from opfarm_orchestrator.triage.typed_case import typed_case
from opfarm_suites import files
from opfarm_suites.errors import BadInput


def arrays(*arguments, **keywords):
    return [x.tolist() for x in typed_case(*arguments, **keywords)[0].make_inputs().values()]


@pytest.mark.parametrize(
    "words",
    [
        ["1", "-2.5", "3e2"],
        ["1,", "\u22122.5,", "300"],
        ["[1,", "-2.5,", "300]"],
        ["[1, -2.5, 300,]"],
        ["Float32Array(3) [1, -2.5, 300]"],
        ["array([  1. ,  -2.5, 300. ], dtype=float32)"],
        ["input=1,-2.5,300"],
    ],
)
def test_a_list_reads_alike_however_it_was_pasted(words):
    assert arrays("cos", words) == [[1, -2.5, 300]]


def test_nested_arrays_files_and_shapes_are_inputs(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 2]], np.float32))
    (tmp_path / "b.json").write_text("[[3],\r\n [4]]", encoding="utf-16")

    assert arrays("matmul", [str(tmp_path / "a.npy"), str(tmp_path / "b.json")]) == [[[1, 2]], [[3], [4]]]
    assert arrays("abs", ["[[1 2]\n [3 4]]"], dtype="int32") == [[[1, 2], [3, 4]]]
    assert arrays("pow", ["2,3", "30"]) == [[2, 3], 30]
    same = [(["2x3", "3x4"], []), (["[2,3]", "[3, 4]"], []), ([], ["2,3", "[3,4]"])]
    assert len({typed_case("matmul", words, shapes)[0].digest for words, shapes in same}) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_is_decoded_as_a_file_is(monkeypatch, encoding):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("[1,\r\n \u22122]".encode(encoding))))

    assert arrays("abs", ["-"]) == [[1, -2]]


def test_options_are_given_by_name():
    case, _ = typed_case("reduceSum", ["2x3", "axes=1", "keepDimensions=true"])

    assert case.steps[0].options == {"axes": (1,), "keepDimensions": True}


@pytest.mark.parametrize(
    ("operator", "words", "message"),
    [
        ("coss", ["1"], "Did you mean 'cos'"),
        ("cos", [], "cos takes input, and got 0"),
        ("cos", ["[1, ..., 3]"], "printed with a gap"),
        ("cos", ["[[1, 2], [3]]"], "ragged"),
        ("cos", ["[1, 2"], "not closed"),
        ("cos", ["1", "--twin"], "no flag '--twin'"),
        ("softmax", ["1,2", "axes=0"], "Did you mean 'axis'"),
        ("add", ["1", "2", "3"], "takes a, b, and got 3"),
        ("cos", ["99999x99999"], "over the limit"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(operator, words, message):
    with pytest.raises(BadInput, match=message):
        typed_case(operator, words)


def test_each_twin_runs_before_the_case_and_after_it():
    case, _ = typed_case("matmul", ["9x5", "5x4"])

    first, *others = with_twins(case)

    assert first[0].digest == case.digest
    assert [[twin.digest, case.digest] for twin in first[1:]] == [[c.digest for c in unit] for unit in others]
    assert [twin.id.split("/")[2] for twin in first[1:]] == ["twin-2x5-5x4", "twin-9x2-2x4", "twin-9x5-5x2"]


def test_try_groups_the_targets_that_agree_and_leads_to_shrink(opfarm):
    backends = (
        "--backend=numpy",
        "--backend=planted:misshapes",
        "--backend=planted:skews",
        "--backend=planted:waits",
    )
    (opfarm.planted / "go").touch()

    done = opfarm(
        "try", "abs", "-1.5", "-2e-3", "-inf", *backends, "--save", "mine.json", "--check", status=1
    )

    lines = [line.split() for line in done.stdout.splitlines()]
    assert ["input", "reference", "A", "C"] in lines
    assert ["-1.5", "1.5", "1.5", "2.5"] in lines
    assert ["A", "numpy,", "planted", "waits"] in lines
    assert "FAIL (steady): input -0.002: expected 0.002, got 1.002." in done.stdout
    assert files.load(opfarm.folder / "mine.json").cases[0].size == 3
    assert "no runs yet" in opfarm("report", status=2).stderr

    assert len(opfarm.report("try")["results"]) == 4

    command = done.stderr.rpartition("Next: opfarm ")[2].split()
    assert "what came back" in opfarm(*command).stdout
    assert (opfarm.folder / "repro" / "report.md").exists()


def types(*arguments, **keywords):
    return [x.dtype for x in typed_case(*arguments, **keywords)[0].inputs.values()]


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("tensor([1., 2.], dtype=torch.bfloat16)", "bfloat16"),
        ("tensor([1., 2.], device='cuda:0', dtype=torch.bfloat16,\n grad_fn=<NegBackward0>)", "bfloat16"),
        ("tensor([1., 2.], dtype=torch.float16, requires_grad=True)", "float16"),
        ("array([1, 2], dtype=dtype(bfloat16))", "bfloat16"),
        ("np.array([1, 2], dtype=ml_dtypes.float8_e4m3fn)", "float8_e4m3fn"),
        ("array([1, 2], dtype='float8_e5m2')", "float8_e5m2"),
        ("Array([1., 2.], dtype=float16, weak_type=True)", "float16"),
        ("BigInt64Array(2) [1n, 2n]", "int64"),
        ("Uint8ClampedArray(2) [1, 2]", "uint8"),
    ],
)
def test_a_paste_runs_as_the_type_that_it_names_however_it_arrives(tmp_path, text, dtype):
    (tmp_path / "x.txt").write_text(text)
    for words in ([text], text.split(), [str(tmp_path / "x.txt")]):
        case, notes = typed_case("cast", [*words, "dataType=float32"])
        assert (case.dtype, case.make_inputs()["input"].tolist(), notes) == (dtype, [1, 2], [])


def test_other_operands_follow_a_pasted_type_where_they_must_and_the_flag_overrules_it():
    half, indices = "array([1., 2.], dtype=float16)", "tensor([1], dtype=torch.int64)"
    assert types("add", ["3", half]) == types("concat", [half, "3,4", "axis=0"]) == ["float16", "float16"]
    assert types("gather", ["1,2", indices]) == ["float32", "int64"]
    assert types("gather", [half, indices], dtype="bfloat16") == ["bfloat16", "int64"]
    assert types("dequantizeLinear", ["array([-8], dtype=int4)", "[2]", "[1]"]) == ["int4", "float32", "int4"]
    with pytest.raises(BadInput, match=r"float16.*bfloat16|bfloat16.*float16"):
        typed_case("add", [half, "array([1, 2], dtype=bfloat16)"])


def test_a_pasted_type_that_opfarm_lacks_is_not_dropped_in_silence():
    words = ["tensor([1.], dtype=torch.float8_e4m3fnuz)"]
    assert typed_case("abs", words)[1] == ["opfarm has no type float8_e4m3fnuz, so it runs as float32."]
    assert typed_case("abs", words, dtype="float16")[1] == []


def test_an_operator_and_a_type_in_another_spelling_give_the_same_case():
    own, _ = typed_case("layerNormalization", ["2x3"], dtype="float16")

    for name, dtype in (("layer_norm", "fp16"), ("LayerNormalization", "torch.half")):
        case, notes = typed_case(name, ["2x3"], dtype=dtype)
        assert case == own
        assert [note.split(" here")[0] for note in notes] == ["layer_norm is layerNormalization"] * (
            "_" in name
        )
    assert typed_case("layer_norm", ["2x3", "dtype=Float16"])[0] == own
    assert typed_case("Cast", ["1", "dataType=BF16"])[0] == typed_case("cast", ["1", "dataType=bfloat16"])[0]


@pytest.mark.parametrize(
    ("words", "values"),
    [
        (["222,031,363.04", "-644,006,247.6"], [222031363.04, -644006247.6]),
        (["0x1p-3", "0x3f800000", "1.5f"], [0.125, 1, 1.5]),
        (["0x40000000"], [2]),
        (["Float32Array(3)", "[1,", "2.5,", "3,", "buffer:", "ArrayBuffer(12),", "...]"], [1, 2.5, 3]),
        (["(3)", "[1,", "2.5,", "3]"], [1, 2.5, 3]),
        (["Float32Array", "{", "0:", "1,", "1:", "2.5", "}"], [1, 2.5]),
    ],
)
def test_values_from_a_bug_report_are_the_inputs(words, values):
    assert arrays("cos", words) == [np.float32(values).tolist()]


@pytest.mark.parametrize("words", [["1,000"], ["644,106,247.6"], ["0,5", "1,5"], ["1", "000"]])
def test_a_comma_that_may_belong_to_a_number_is_refused(words):
    with pytest.raises(BadInput, match="is ambiguous: it may be the number"):
        typed_case("cos", words)


def test_a_lone_pair_is_two_values_and_says_so_and_a_shape_is_never_in_doubt():
    assert typed_case("pow", ["2", "1,5"])[1] == ["Read 1,5 as two values. For one, write 1.5."]
    assert typed_case("cos", [], ["1,128"])[0].inputs["input"].shape == (1, 128)


def test_bits_take_the_type_of_their_operand():
    assert arrays("add", ["0x3c00", "[0x4000]"], dtype="half") == [1, [2]]
    assert arrays("gather", ["[0x3f800000, 0x40000000]", "[0x1]"]) == [[1, 2], [1]]


def test_a_table_keeps_its_shape_and_its_stated_type(tmp_path):
    (tmp_path / "x.csv").write_text("dtype=float16\r\na;b\r\n0,5;1\r\n2;3\r\n")

    case, notes = typed_case("softmax", [str(tmp_path / "x.csv"), "axis=1"])

    assert (case.dtype, case.make_inputs()["input"].tolist()) == ("float16", [[0.5, 1], [2, 3]])
    assert notes == [f"Skipped the heading 'a;b' in {tmp_path / 'x.csv'}."]


@pytest.mark.parametrize("line", ["cos 0,5", "cos -1,5", "cos 1,5e-3", "cos input=2,5", "pow 2 0,5"])
def test_a_typed_decimal_comma_is_never_two_floats(line):
    name, *words = line.split()

    with pytest.raises(BadInput, match=r"may be one number or two\. Write -?\d\.5"):
        typed_case(name, words)


def test_a_pair_in_brackets_or_of_integers_is_two_values():
    assert arrays("cos", ["[0,5]"]) == arrays("abs", ["0,5"], dtype="int32") == [[0, 5]]
    assert typed_case("gather", ["1,2,3", "0,2"])[1] == []


@pytest.mark.parametrize("bits", [0x7F800001, 0xFFA00000])
def test_a_signalling_nan_is_refused_as_text_and_kept_from_a_file(tmp_path, bits):
    with pytest.raises(BadInput, match=r"a NaN whose bits would change .* \.npy"):
        typed_case("abs", [hex(bits)])

    np.save(file := tmp_path / "x.npy", given := np.uint32([bits]).view(np.float32))
    assert typed_case("abs", [str(file)])[0].make_inputs()["input"].tobytes() == given.tobytes()


@pytest.mark.parametrize(
    ("dtype", "bits"), [("float32", 0xFFC00123), ("float16", 0x7E01), ("bfloat16", 0x7FC0)]
)
def test_a_quiet_nan_keeps_its_bits(dtype, bits):
    given = typed_case("abs", [hex(bits)], dtype=dtype)[0].make_inputs()["input"]

    assert int.from_bytes(given.tobytes(), "little") == bits
