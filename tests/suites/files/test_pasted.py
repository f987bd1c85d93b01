"""Values as people type, paste and save them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_suites.errors import BadInput
from opfarm_suites.files import literals
from opfarm_suites.files.pasted import Paste
from opfarm_suites.tensor import DType

THREE, SQUARE = [1, 2.5, 3], [[1, 2.5], [3, 4]]
CHROME = (
    "Float32Array(3) [1, 2.5, 3, buffer: ArrayBuffer(12), byteLength: 12, byteOffset: 0, length: 3, "
    "Symbol(Symbol.toStringTag): 'Float32Array']"
)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2.5,3", THREE),
        ("1, 2.5, 3,", THREE),
        ("1;2.5;3", THREE),
        ("1\t2.5\t3", THREE),
        ("100 200 300", [100, 200, 300]),
        ("100, 200, 300", [100, 200, 300]),
        ("[100,200,300]", [100, 200, 300]),
        ("1,224,224,3", [1, 224, 224, 3]),
        ("[1,2, 3,4]", [1, 2, 3, 4]),
        ("222,031,363.04", 222031363.04),
        ("222,031,363.04 -644,006,247.6", [222031363.04, -644006247.6]),
        ("1,000,000", 1000000),
        ("1_000.5", 1000.5),
        ("0x1p-3", 0.125),
        ("-0X1.8P+1f", -3),
        ("0x1p9999", math.inf),
        ("1.5f", 1.5),
        ("1e-3F 7u 8ULL 9n", [0.001, 7, 8, 9]),
        ("\u22121e\u22122 \u20132 -\u221e inf", [-0.01, -2, -math.inf, math.inf]),
        ("True, false", [1, 0]),
        ('["1", "2.5", "3"]', THREE),
        ("((1, 2.5), (3, 4))", SQUARE),
        ("[1, 2.5]\n[3, 4]", SQUARE),
        ("float x[3] = {1.0f, 2.5f, 3.0f};", THREE),
        ("(3) [1, 2.5, 3]", THREE),
        ("Array(3) [ 1, 2.5, 3 ]", THREE),
        ("Array [ 1, 2.5, 3 ]", THREE),
        ('{"0":1,"1":2.5,"2":3}', THREE),
        ("[\n  1, // the first, of [3]\n  2.5, /* and */ 3,\n]", THREE),
        ("```\n[1, 2.5, 3]\n```", THREE),
        ("Tensor\n    [[1, 2.5],\n     [3, 4  ]]", SQUARE),
        ("Parameter containing:\ntensor([1.0000, 2.5000, 3.0000], requires_grad=True)", THREE),
        ("tensor(2.5000)", 2.5),
        ("# shape=(2, 2)\n1\n2.5\n3\n4", SQUARE),
    ],
)
def test_what_is_typed_gives_its_values(text, values):
    pasted = Paste(text).read()

    assert (pasted.values, pasted.dtype) == (values, None)


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        (CHROME, THREE, "float32"),
        ("Float32Array(3) [1, 2.5, 3, buffer: ArrayBuffer(12), ...]", THREE, "float32"),
        ("Float16Array(3) [\n  1, 2.5,\n  3\n]", THREE, "float16"),
        ("Float32Array { 0: 1, 1: 2.5, 2: 3 }", THREE, "float32"),
        ("Float32Array [1, 2.5, 3] (3) = $1", THREE, "float32"),
        ("const x = new Float32Array([1, 2.5, 3]);", THREE, "float32"),
        ("[ Float32Array(2) [ 1, 2.5 ], Float32Array(2) [ 3, 4 ] ]", SQUARE, "float32"),
        ("[np.float16(1.0), np.float16(2.5), np.float16(3.0)]", THREE, "float16"),
        ("array([1, 2], dtype='>i8')", [1, 2], "int64"),
        ("torch.tensor([1, 2.5, 3], dtype=torch.half)", THREE, "float16"),
        ("torch.HalfTensor([1, 2.5, 3])", THREE, "float16"),
        ("tf.Tensor([1.  2.5 3. ], shape=(3,), dtype=float16)", THREE, "float16"),
        (
            "<tf.Tensor: shape=(3,), dtype=float16, numpy=array([1. , 2.5, 3. ], dtype=float16)>",
            THREE,
            "float16",
        ),
        ("Tensor\n  dtype: int32\n  rank: 1\n  shape: [2]\n  values:\n    [1, 2]", [1, 2], "int32"),
        ("vec3<f16>(1, 2.5, 3)", THREE, "float16"),
        ("1h, 2.5h, 3.0h", THREE, "float16"),
        ("dtype=float16\n1\n2.5\n3", THREE, "float16"),
        ("# dtype: BF16\n1 2.5 3", THREE, "bfloat16"),
        ("x (fp16)\n1\n2.5\n3", THREE, "float16"),
        ("array([1. , 2.5, 3. ], dtype=float64)", THREE, "float64"),
    ],
)
def test_a_print_gives_its_values_and_its_type(text, values, dtype):
    pasted = Paste(text).read()

    assert (pasted.values, pasted.dtype) == (values, dtype)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,000", r"may be the number 1000 or the number 1.0 or several values. .* \[1, 000\]"),
        ("644,106,247.6", "may be the number 644106247.6 or several values"),
        ("1.234,56", "may be the number 1234.56 or several"),
        ("0,5 1,5", "'0,5' is ambiguous: it may be the number 0.5 or several"),
        ("0,5, 1,5", "'0,5' is ambiguous: it may be the number 0.5 or several"),
        ("0,05", "may be the number 0.05"),
        ("1 000", "may be the number 1000"),
        ("1\u202f234.5", "is ambiguous"),
        ("[1,000]", "is ambiguous"),
        ("[1,234.5, 2,345.6]", "'1,234.5' is ambiguous"),
        ("[0,5 1,5]", "'0,5' is ambiguous"),
        ("1,2;3,4", "'2;3' is not a number"),
        ("(1.5)", "a spreadsheet means -1.5"),
        ("[1,,2]", "a value is missing"),
        ("[1, null]", "JSON.stringify"),
        ("array([   0,    1, ..., 1999], shape=(2000,))", "printed with a gap"),
        ("tensor([1., 2.,  ..., 9.])", "printed with a gap"),
        ("Float32Array(200) [0, 1, \u2026]", "printed with a gap"),
        ("Float32Array(200) [\n 0, 1,\n ... 198 more items\n]", "printed with a gap"),
        ("Float32Array(4) [1, 2, 3, buffer: ArrayBuffer(16), ...]", "says that it has 4 values, and shows 3"),
        ("tf.Tensor([1 2], shape=(3,))", r"says that its shape is \[3\], and shows \[2\]"),
        ("new Float32Array(3)", "must hold just the values"),
        ("tf.tensor2d([1, 2], [1, 2])", "must hold just the values"),
        ("torch.randn(2, 3)", "code is not run"),
        ('{"1": 5, "0": 6}', "must count from 0"),
        ("[np.float16(1), np.float32(2)]", "names the types float16 and float32"),
        ("[1, 2)", "closes no bracket"),
        ("[" * 10_000, "nested deeper"),
        ("50%", "'50%' is not a number"),
        ("# only a remark", "holds no values"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(text, words):
    with pytest.raises(BadInput, match=words):
        Paste(text).read()


@pytest.mark.parametrize("name", ["x.csv", "x.txt"])
@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2.5\n3,4\n", SQUARE),
        ("a,b\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ('Inputs of run 3\n\n"a","b"\n"1","2.5"\n,\n"3","4"\n\n', SQUARE),
        ("sep=;\n1;2,5;\n3;4;\n", SQUARE),
        ("1\t2,5\n3\t4\n", SQUARE),
        ("1 2.5\n3 4\n", SQUARE),
        (",1,2.5,,\n,3,4,,\n", SQUARE),
        (",0,1\n0,1,2.5\n1,3,4\n", SQUARE),
        ("index,x\n1,1\n2,2.5\n3,3\n", THREE),
        ("| a | b |\n|---|---|\n| 1 | 2.5 |\n| 3 | 4 |\n", SQUARE),
        ("value [m]\n1\n2.5\n3\n", THREE),
        ('"0,5"\n"1,234"\n', [0.5, 1.234]),
        ("0,5\n0,05\n2\n", [0.5, 0.05, 2]),
        ("222,031,363.04\n-644,106,247.6\n", [222031363.04, -644106247.6]),
        ('"1,234.5",2\n"1,000",3\n', [[1234.5, 2], [1000, 3]]),
        ("1.234,5;2\n1.000;3\n", [[1234.5, 2], [1000, 3]]),
        ("1\u202f234,5\n2\n", [1234.5, 2]),
        ("1'234.5\n2\n", [1234.5, 2]),
        ("name,a,b,note\nfirst,1,2.5,checked\nsecond,3,4,\n", SQUARE),
        ("a,b\n1,02\n3,04\n", [[1, 2], [3, 4]]),
        ("1.5;2.050\n", [1.5, 2.05]),
        ("[ \x1b[33m1\x1b[39m, \x1b[33m2\x1b[39m ]", [1, 2]),
        ("inf\n1\n", [math.inf, 1]),
    ],
)
def test_a_file_gives_its_values(name, text, values):
    assert Paste(text, name).read().values == values


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,5\n1,5\n", "line 1: '0,5' is ambiguous: it may be the number 0.5 or several values"),
        ("1, 2,5\n3,5, 4\n", "line 1: '2,5' is ambiguous"),
        ("x\n1\n2,5\n", "line 3: '2,5' is ambiguous"),
        ("1,234.5\n2,345.6\n", "may be the number 1234.5 or several"),
        ("1 234.5\n2 345.6\n", "may be the number 1234.5 or several"),
        ("1,000\n2,500\n", "may be the number 1000 or the number 1.0"),
        ("1,234;5\n", "may be the number 1234 or the number 1.234"),
        ("0,5;0.5;1.5\n", "'0,5' has another decimal mark"),
        ("1.5,2\n,3\n", "line 2: a cell is empty"),
        ("1.5,2,3\n4,5\n", "line 2: has 2 values, and line 1 has 3"),
        ("#N/A\n1\n", "line 1: '#N/A' is not a number"),
        ("7;2.050\n3;1.400\n", "'2.050' is ambiguous: it may be the number 2.05 or the number 2050"),
        ('x\n""\n1\n', "line 2: a cell is empty"),
        ("x\nabout 0.5\n1\n", "line 2: 'about' is not a number"),
        ("a,b\nn/a,1.5\n2,3\n", "line 2: 'n/a' is not a number"),
        ("NA\n1\n", "line 1: 'NA' is not a number"),
        ("1.5x\n1\n", "line 1: '1.5x' is not a number"),
        ("x,1.5\n2.5,3\n", "line 1: 'x' is not a number"),
        ("1\n(2.5)\n", "a spreadsheet means -2.5"),
        ("x\n1\n2\nTotal\n", "line 4: 'Total' is not a number"),
    ],
)
def test_an_unclear_file_is_refused_with_its_line(text, words):
    with pytest.raises(BadInput, match=rf"^x\.csv: .*{words}"):
        Paste(text, "x.csv").read()


def test_a_skipped_line_is_told():
    assert Paste("O.5\n1\n2\n", "x.txt").read().notes == ("Skipped the heading 'O.5' in x.txt.",)
    assert Paste("who,x\nme,1\nyou,2\n", "x.csv").read().notes == (
        "Skipped the heading 'who,x' and the column 'who' in x.csv.",
    )


@pytest.mark.parametrize(
    ("bits", "dtype", "value"),
    [
        ("0x3f800000", "float32", 1),
        ("0xFF800000u", "float32", -math.inf),
        ("0x00000001", "float32", 2**-149),
        ("0x0", "float32", 0),
        ("0x3c00", "float16", 1),
        ("0x3c00", "bfloat16", 2**-7),
        ("0x38", "float8_e4m3fn", 1),
        ("0x3f800000", "int32", 1065353216),
        ("0xffffffff", "int32", -1),
        ("0xffffffff", "int64", 2**32 - 1),
        ("-0x10", "int8", -16),
    ],
)
def test_hexadecimal_is_the_bits_of_the_type(bits, dtype, value):
    assert literals.array(Paste(f"[{bits}, 2]").read().values, DType(dtype)).tolist() == [value, 2]


@pytest.mark.parametrize("bits", ["0x3c00", "0x1", "-0x3f800000", "0x3ff0000000000000"])
def test_bits_of_another_width_are_not_taken_for_a_number(bits):
    with pytest.raises(BadInput, match="the bits of float32 are 8 hexadecimal digits"):
        literals.array([bits], DType.FLOAT32)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(width=32, allow_nan=False), min_size=6, max_size=6), st.sampled_from([(6,), (2, 3)])
)
def test_whatever_numpy_and_python_print_reads_back(numbers, shape):
    array = np.array(numbers, np.float32).reshape(shape)
    with np.printoptions(floatmode="unique", linewidth=40):
        texts = [repr(array), str(array), str(array.tolist()), str(array.tolist()).replace(" ", "")]

    for text in texts:
        assert np.array(Paste(text).read().values, np.float32).tobytes() == array.tobytes(), text
