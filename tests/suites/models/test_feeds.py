"""Made inputs count as valid when ONNX Runtime takes them. Given ones pass through the flags' own reader."""

import hashlib
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from opfarm_suites.errors import BadInput
from opfarm_suites.files.model_flags import ModelFlags
from opfarm_suites.models.feeds import feeds_for
from opfarm_suites.models.loading import load_model
from tests.suites.models.model_files import saved


def ones(*shape):
    return np.ones(shape, np.float32)


ENCODER = """g (int64[batch, seq] a, int64[batch, seq] b, int64[batch, seq] c) => (float[batch, seq, 4] y) {
    flat = Cast <to = 6> (a)  words = Gather(vocabulary, flat)  kinds = Gather(types, b)
    kept = Cast <to = 1> (c)  hidden = Sub(one, kept)  y = Add(words, kinds) }"""
TABLES = {"vocabulary": ones(11, 4), "types": ones(3, 4), "one": ones()}
DECODER = """g (int64[batch_size, sequence_length] input_ids, int64[batch_size, "{total}"] attention_mask,
    int64[batch_size, sequence_length] position_ids, float[batch_size, 2, past_sequence_length, 4] past_key
    {more}) => (float[batch_size, sequence_length, 4] y) {{ y = Gather(vocabulary, input_ids) }}"""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def feeds(graph, *inputs, dims=(), **weights):
    return feeds_for(load_model(saved(Path("m.onnx"), graph, **weights)), ModelFlags(inputs, dims).read())


def valid(graph, *inputs, dims=(), **weights):
    values = feeds(graph, *inputs, dims=dims, **weights).values
    for output in onnxruntime.InferenceSession("m.onnx").run(None, values):
        assert output.size
        assert np.isfinite(output).all()
    return values


def taking(declared):
    return f"g ({declared}) => (float y) {{ y = Constant <value_float = 1.0> () }}"


def test_ids_and_masks_are_known_by_their_use_alone():
    a, b, mask = valid(ENCODER, **TABLES).values()
    assert (a.shape, set(a.flat), set(b.flat)) == ((2, 32), set(range(11)), {0, 1, 2})
    assert mask.tolist() == [[1] * 28 + [0] * 4, [1] * 24 + [0] * 8]


def test_the_note_says_what_was_made_and_how_to_change_it():
    assert feeds(ENCODER, "c=1", dims=["batch=3"], **TABLES).notes == (
        "made up a and b, with seq=32. --input NAME=FILE and --dim NAME=N change that.",
    )
    assert feeds(taking("float[2] x"), "x=[1,2]").notes == ()


@pytest.mark.parametrize(
    ("declared", "word"), [("float[n] x", "1,5"), ("float[4] x", "\u22121,5"), ("float[2] x", "0,5")]
)
def test_a_typed_decimal_comma_is_never_two_floats(declared, word):
    with pytest.raises(BadInput, match=r"may be one number or two\. Write -?\d\.5 for one"):
        feeds(taking(declared), f"x={word}")


def test_a_pair_is_two_values_where_the_model_wants_two_floats_or_takes_integers():
    floats, integers = feeds(taking("float[1, 2] x"), "x=1,5"), feeds(taking("int64[n] x"), "x=0,5")

    assert floats.values["x"].tolist() == [[1, 5]]
    assert floats.notes == ("Read 1,5 as two values. For one, write 1.5.",)
    assert (integers.values["x"].tolist(), integers.notes) == ([0, 5], ())


def test_made_inputs_have_the_same_bits_everywhere():
    made = feeds(taking("float[5] x, float[5] z, int8[9] n, bool[9] b")).values
    assert made["x"].tolist() != made["z"].tolist()
    assert hashlib.sha256(b"".join(map(bytes, made.values()))).hexdigest()[:16] == "23b6e3ad1ec82140"


@pytest.mark.parametrize(
    ("body", "highest"),
    [
        ("y = Gather <axis = 1> (table, i)", 4),
        ("j = Add(i, two)  y = Gather(table, j)", 4),
        ("t = Transpose(table)  y = Gather(t, i)", 4),
        ("y = Gather(x, i)", 2),
        ("t = Constant <value = float[2] {1, 2}> ()  y = Gather(t, i)", 1),
        (
            "y = my.Look(table, i) }"
            '<domain: "my", opset_import: ["": 18]> Look (t, j) => (r) { r = Gather(t, j)',
            6,
        ),
        (
            "c = Constant <value = bool {1}> ()  "
            "y = If <then_branch = t () => (float[] r) { r = Gather(table, i) },"
            "else_branch = e () => (float[] s) { s = Identity(x) }> (c)",
            6,
        ),
    ],
)
def test_indices_fill_their_table_and_stay_inside_it(body, highest):
    graph = f"g (int64[200] i, float[3] x) => (float[] y) {{ {body} }}"
    assert set(valid(graph, table=ones(7, 5), two=np.int64(2))["i"]) == set(range(highest + 1))


def test_a_mask_that_is_added_to_scores_holds_zero_for_what_it_keeps():
    mask = valid("g (float[1, 8] x, float[1, 8] mask) => (float[1, 8] y) { y = Add(x, mask) }")["mask"]
    assert mask.tolist() == [[0] * 7 + [-10_000]]


@pytest.mark.parametrize(
    ("total", "more", "inputs", "dims", "past", "new"),
    [
        ("total_sequence_length", "", [], [], 8, 32),
        ("past_sequence_length + sequence_length", "", [], ["past_sequence_length=0"], 0, 32),
        ("total_sequence_length", "", [], ["total_sequence_length=20"], 0, 20),
        ("total_sequence_length", "", ["input_ids=1,2,3", "attention_mask=1,1,1,1,1"], [], 2, 3),
        ("past_sequence_length + 1", "", [], [], 8, 1),
        ("past_sequence_length + 1", "", [], ["past_sequence_length=3", "sequence_length=4"], 3, 4),
        ("sequence_length", "", [], [], 0, 32),
        ("mask_length", ", bool[1] use_cache_branch", [], [], 8, 1),
        ("mask_length", ", bool[1] use_cache_branch", [], ["sequence_length=5"], 0, 5),
        ("mask_length", ", bool[1] use_cache_branch", ["use_cache_branch=false"], [], 0, 32),
    ],
)
def test_a_decoders_mask_positions_and_past_agree(total, more, inputs, dims, past, new):
    made = valid(DECODER.format(total=total, more=more), *inputs, dims=dims, vocabulary=ones(9, 4))
    lengths = made["past_key"].shape[2], made["input_ids"].shape[1], made["attention_mask"].shape[1]
    assert lengths == (past, new, past + new)
    assert made["position_ids"][0].tolist() == list(range(past, past + new))
    assert made.get("use_cache_branch", past > 0) == (past > 0)


def test_lengths_that_cannot_add_up_are_refused():
    with pytest.raises(BadInput, match="'past_sequence_length' would be -2"):
        feeds(
            DECODER.format(total="total", more=""),
            dims=["total=3", "sequence_length=5"],
            vocabulary=ones(9, 4),
        )


def test_dimensions_carry_over_by_name_by_arithmetic_and_by_kind():
    declared = (
        'float[n] x, float["2*n + 1"] z, int64[unk__1, unk__2] token_type_ids, int64[unk__3, unk__4] mask'
    )
    made = feeds(taking(declared), "z=1,2,3,4,5,6,7", "token_type_ids=3x5").values
    assert [value.shape for value in made.values()] == [(3,), (7,), (3, 5), (3, 5)]


def test_an_image_has_its_filters_channels_and_survives_its_strides():
    def image(depth, declared="float[N, C, H, W]"):
        halvings = " ".join(f"x{n + 1} = Conv <strides = [2, 2]> (x{n}, w)" for n in range(depth))
        graph = f"g ({declared} x0) => (float[] x{depth}) {{ {halvings} }}"
        return valid(graph, w=ones(1, 1, 3, 3) / 9)["x0"]

    shallow = image(2)
    assert (shallow.shape, shallow.min() >= 0, shallow.max() <= 1) == ((2, 1, 224, 224), True, True)
    assert image(8).shape == (2, 1, 1024, 1024)
    assert image(2, "float[]").shape == shallow.shape


def test_audio_lasts_a_second_and_its_lengths_match():
    graph = """g (float[b, t] x, int64[b] x_lens, int64 sr) => (float[] y) {
        axes = Constant <value_ints = [1]> ()  mono = Unsqueeze(x, axes)
        y = Conv <strides = [160]> (mono, w) }"""
    x, lengths, rate = valid(graph, w=ones(2, 1, 400)).values()
    assert (x.shape, abs(x).max() <= 1, lengths.tolist(), rate) == ((2, 16_000), True, [16_000] * 2, 16_000)


def test_whispers_features_have_the_size_that_its_positions_need():
    graph = """g (float[batch_size, feature_size, encoder_sequence_length] input_features) => (float[] y) {
        h = Conv <strides = [2]> (input_features, w)  y = Add(h, positions) }"""
    assert valid(graph, w=ones(2, 80, 1), positions=ones(1500))["input_features"].shape == (2, 80, 3000)


def test_other_inputs_suit_their_operators():
    graph = """g (float[b, features] x, float[9] p, float speed, int64[1] k, string[2] s, seq(float[3]) q)
        => (float[] y, float[] r, float[] t, float[] u) {
        y = MatMul(x, w)  l = Log(p)  r = Div(l, speed)  t, i = TopK(p, k)
        u = ConcatFromSequence <axis = 0> (q) }"""
    assert valid(graph, w=ones(5, 2))["x"].shape == (2, 5)


def test_an_input_with_an_initializer_is_a_weight_unless_it_is_given():
    graph = "g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }"
    assert list(feeds(graph, w=ones(2)).values) == ["x"]
    assert feeds(graph, "w=3,4", w=ones(2)).values["w"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("declared", "word", "expected"),
    [
        ("float[2, n] x", "x=1,2,3,4", np.float32([[1, 2], [3, 4]])),
        ("int32[batch, n] x", "x=[101, 7, 102]", np.int32([[101, 7, 102]])),
        ("int64[1, 2] x", "x=tensor([[9007199254740993, 2]], dtype=torch.int64)", np.int64([[2**53 + 1, 2]])),
        ("float[3] x", "array([0.1, -0, inf], dtype=float32)", np.float32([0.1, -0.0, np.inf])),
        ("float16[2, 1] x", "x=0.1", np.float16([[0.1], [0.1]])),
        ("bool[2] x", "x=True,false", np.array([True, False])),
        ("float[2] x", "x=0x3f800000,0x1p-3", np.float32([1, 0.125])),
        ("int32[2] x", "x=0x3f800000,0xffffffff", np.int32([0x3F800000, -1])),
        ("double[1] x", "x=[0x3ff0000000000000]", np.float64([1])),
        ("float[2] x", "x=array([0x3c00, 0xc000], dtype=float16)", np.float32([1, -2])),
        ("float[1, 2] x", "x=Float32Array(2) [1.5f, 2, buffer: ArrayBuffer(8), ...]", np.float32([[1.5, 2]])),
        ("float[a, b] x", "x=sheet.csv", np.float32([[1.5, 2], [3, 4]])),
        ("double x", "x=0.1", np.array(0.1)),
        ("int32[a, b] x", "x=rows.csv", np.int32([[1, 2, 3], [4, 5, 6]])),
        ("float[a, b] x", "x=saved.txt", np.float32([[1, 2], [3, 4]])),
        ("int32[6] x", "x=rows.csv", np.int32([1, 2, 3, 4, 5, 6])),
        ("int32[n] x", "x=a=b.npy", np.int32([1, 2])),
        ("int32[n] x", "a=b.npy", np.int32([1, 2])),
        ("int32[n] x", "x=x.pb", np.int32([1, 2])),
        ("int32[n] x", "all.npz", np.int32([3])),
        ("float[1, n] x", "x=empty.npy", np.float32([[]])),
    ],
)
def test_a_given_input_takes_the_models_type_and_shape(declared, word, expected):
    Path("rows.csv").write_text("1,2,3\r\n4,5,6\r\n")
    Path("sheet.csv").write_text("a;b\n1,5;2\n3;4\n")
    np.savetxt("saved.txt", [[1, 2], [3, 4]])
    np.save("a=b.npy", np.array([1, 2], ">i8"))
    np.save("empty.npy", np.float32([[]]))
    np.savez_compressed("all.npz", x=[3])
    onnx.save_tensor(numpy_helper.from_array(np.int64([1, 2])), "x.pb")
    x = feeds(taking(declared), word).values["x"]
    assert (x.dtype, x.shape, x.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


def test_strings_are_given_as_json():
    assert feeds(taking("string[n] x"), 'x=["a b", "c"]').values["x"].tolist() == ["a b", "c"]


def test_doubles_are_rounded_with_a_note():
    np.save("x.npy", [0.1])
    given = feeds(taking("float[1] x"), "x=x.npy")
    assert (given.values["x"][0], given.notes) == (
        np.float32(0.1),
        ("rounded the input x from float64 to float32.",),
    )


@pytest.mark.parametrize(
    ("inputs", "dims", "words"),
    [
        (["idz=1"], [], "unknown input 'idz'. Did you mean 'ids'?"),
        (["1,2"], [], "say which input is meant, as in --input NAME=FILE. The model's inputs: ids, x"),
        ([], ["rows=1"], "unknown dimension 'rows'. Choose from: n, x.1, x.2."),
        (["ids=0.5,1"], [], "holds 0.5, but the model wants int32[n, 2]"),
        (["ids=nan"], [], "holds nan, but the model wants int32[n, 2]"),
        (["ids=4294967296,1"], [], "holds 4294967296, but the model wants int32[n, 2]"),
        (["x=1e39"], [], "holds 1e+39, but the model wants float32"),
        (['ids=["a"]'], [], "holds strings, but the model wants int32[n, 2]"),
        (["ids=1,2,3"], [], "has 3 values, and the model wants int32[n, 2], which takes a multiple of 2"),
        (["ids=[[1,2,3]]"], [], "has the shape [1, 3], but the model wants int32[n, 2]"),
        (["ids=flat.npy"], [], "has the shape [2], but the model wants int32[n, 2]"),
        (["ids=[[1,2]]"], ["n=3"], "and --dim makes n 3"),
        (["ids=[[1,2]]", "x=2x2x2"], [], "and the input 'ids' makes n 1"),
        (["x=1,2,3,4"], [], "Show their shape with brackets"),
        ([], ["n=99999999"], "over the limit of 67,108,864. 'x' is [99999999, 32, 32]"),
        (["ids=1", "ids=2"], [], "'ids' is given twice"),
        ([], ["n=1", "n=2"], "'n' is given twice"),
        ([], ["n=-1"], "--dim takes a name and a whole number"),
        (["ids="], [], "holds no values"),
        (["ids=1,two"], [], "'two' is not a number"),
        (["ids=[[1,2],[3]]"], [], "is ragged"),
        (["ids=german.csv"], [], "german.csv: line 1: '1,5' is ambiguous"),
        (["ids=gap.csv"], [], "gap.csv: line 2: a cell is empty"),
        (["x=1,000"], [], "'1,000' is ambiguous"),
        (["x=cat.jpg"], [], "cat.jpg: an input's file is .npy"),
        (["x=absent.npy"], [], "absent.npy: cannot be read: No such file"),
        (["x=absent.pb"], [], "absent.pb: cannot be read: No such file"),
        (["x=short.npy"], [], "short.npy: is not a whole file of plain arrays"),
        (["x=pickled.npy"], [], "pickled.npy: is not a whole file of plain arrays"),
        (["pickled.npz"], [], "pickled.npz: is not a whole file of plain arrays"),
        (["x=outside.pb"], [], "names another file for its data"),
    ],
)
def test_a_wrong_input_is_refused_with_what_the_model_wants(inputs, dims, words):
    Path("german.csv").write_text("1,5\n2,5\n")
    Path("gap.csv").write_text("1,2\n,3\n")
    np.save("flat.npy", [1, 2])
    Path("short.npy").write_bytes(Path("flat.npy").read_bytes()[:-1])
    np.save("pickled.npy", np.array([{}]))
    np.savez("pickled.npz", x=np.array([{}]))
    outside = onnx.TensorProto(data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="flat.npy")
    Path("outside.pb").write_bytes(outside.SerializeToString())
    with pytest.raises(BadInput, match=re.escape(words)):
        feeds(taking("int32[n, 2] ids, float[n, ?, ?] x"), *inputs, dims=dims)
