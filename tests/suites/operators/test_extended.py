"""The operators that WebNN lacks, against loops over single numbers in mpmath, and what they leave open."""

import numpy as np
import pytest
from mpmath import exp, fsum, log, mpf, sqrt, workprec

from opfarm_suites.errors import BadInput
from tests.suites.calls import case_of, expect_case, f32, op, open_places, result, results, uniform


@pytest.fixture(autouse=True)
def _many_digits():
    with workprec(200):
        yield


def exact(x):
    return np.vectorize(mpf, otypes=[object])(x.astype(float))


def assert_rounds_to(found, true):
    np.testing.assert_array_equal(found, np.array(true, float).astype(np.float32), strict=True)


def some_bytes(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(np.uint8)


def test_log_softmax_keeps_the_digits_of_a_near_certainty():
    x = f32([1, 2, 3], [0, -60, -70], [1000, 999, -1000])
    true = [[each - log(fsum(map(exp, row))) for each in row] for row in exact(x)]
    assert_rounds_to(result("logSoftmax", x, axis=1), true)


def test_rms_normalization():
    x, scale = uniform(1, 3, 7) * 1e30, uniform(2, 7)
    true = [row / sqrt(fsum(row * row) / 7 + 0.25) * exact(scale) for row in exact(x)]
    assert_rounds_to(result("rmsNormalization", x, scale=scale, epsilon=0.25), true)


def test_group_normalization():
    x, scale, bias = uniform(1, 2, 6, 5), uniform(2, 6), uniform(3, 6)
    true = np.empty(x.shape, object)
    for n, c in np.ndindex(2, 6):
        group = exact(x[n, c // 3 * 3 :][:3]).ravel()
        mean = fsum(group) / 15
        deviation = sqrt(fsum((group - mean) ** 2) / 15 + 0.25)
        true[n, c] = (exact(x[n, c]) - mean) / deviation * float(scale[c]) + float(bias[c])
    assert_rounds_to(result("groupNormalization", x, groups=2, scale=scale, bias=bias, epsilon=0.25), true)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("mask", [uniform(4, 3, 5), np.uint8([[7, 0, 1, 1, 0]] * 3)], ids=["added", "kept"])
def test_attention(mask, causal):
    query, key, value = uniform(1, 1, 6, 3, 4), uniform(2, 1, 2, 5, 4), uniform(3, 1, 2, 5, 2)
    factors = np.vectorize(exp)(exact(mask)) if mask.dtype == np.float32 else mask != 0
    true = np.empty((1, 6, 3, 2), object)
    for head, i in np.ndindex(6, 3):
        q, k, v = exact(query[0, head, i]), exact(key[0, head // 3]), exact(value[0, head // 3])
        weights = [exp(fsum(q * k[j]) / 2) * (factors[i, j] or 0) for j in range(i + 1 if causal else 5)]
        true[0, head, i] = sum(v[j] * weight for j, weight in enumerate(weights)) / fsum(weights)
    assert_rounds_to(result("attention", query, key, value, mask=mask, causal=causal), true)


@pytest.mark.parametrize(("interleaved", "pairs"), [(False, [[0, 2], [1, 3]]), (True, [[0, 1], [2, 3]])])
def test_rotary_embedding_multiplies_complex_numbers(interleaved, pairs):
    x, cos, sin, at = uniform(1, 2, 3, 2, 5), uniform(2, 4, 2), uniform(3, 4, 2), np.int32([[3, 0], [1, 3]])
    true = x.astype(float)
    for n, head, token, i in np.ndindex(2, 3, 2, 2):
        row, place = true[n, head, token], (at[n, token], i)
        turned = complex(*row[pairs[i]]) * complex(cos[place], sin[place])
        row[pairs[i]] = turned.real, turned.imag
    assert_rounds_to(result("rotaryEmbedding", x, cos, sin, positions=at, interleaved=interleaved), true)


def test_matmul_integer():
    a, b, of_a, of_b = some_bytes(1, 3, 700), some_bytes(2, 700, 3), some_bytes(3, 3), some_bytes(4, 3)
    b, of_b = b.view(np.int8), of_b.view(np.int8)
    true = (a.astype(object) - of_a.astype(object)[:, None]) @ (b.astype(object) - of_b.astype(object))
    assert result("matmulInteger", a, b, aZeroPoint=of_a, bZeroPoint=of_b).tolist() == true.tolist()


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits(bits):
    a, b, scales = uniform(1, 2, 41), some_bytes(2, 5, 3, 2 * bits), uniform(3, 5, 3)
    zeros = some_bytes(4, 5, -(-3 * bits // 8))

    def number(packed, position):
        return int.from_bytes(packed.tobytes(), "little") >> bits * position & 2**bits - 1

    weights = [
        [(number(b[n], k) - number(zeros[n], k // 16)) * exact(scales)[n, k // 16] for n in range(5)]
        for k in range(41)
    ]
    found = result("matmulNBits", a, b, scales, zeroPoints=zeros, bits=bits, blockSize=16)
    assert_rounds_to(found, exact(a) @ np.array(weights))


def test_dynamic_quantize_linear_widens_its_range_to_zero():
    found = results("dynamicQuantizeLinear", f32(-510, -5, -3))
    assert [(x.tolist(), x.dtype) for x in found] == [([0, 253, 253], "u1"), (2, "f4"), (255, "u1")]


def test_top_k_leaves_open_only_the_indices_of_a_tie_and_keeps_them_among_the_tied():
    values, indices = expect_case(case_of(op("topK", f32(1, 5, 9, 5, 2, 0), k=4, outputDataType="int64")))
    assert (values.values.tolist(), values.values.dtype, open_places(values)) == ([9, 5, 5, 2], "f4", [])
    assert (indices.values.tolist(), indices.values.dtype) == ([2, 1, 3, 4], "i8")
    assert open_places(indices) == [1, 2]
    assert [bound[1:3].tolist() for bound in indices.bounds] == [[1, 1], [3, 3]]


def test_attention_leaves_open_a_row_that_is_masked_throughout():
    x = uniform(1, 1, 1, 2, 2)
    (found,) = expect_case(case_of(op("attention", x, x, x, mask=np.uint8([[1, 0], [0, 0]]))))
    assert open_places(found) == [2, 3]


HEADS, ROW, PACKED = uniform(1, 1, 3, 2, 4), uniform(2, 1, 40), some_bytes(3, 1, 2, 16)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (op("attention", HEADS, HEADS[:, :2], HEADS[:, :2]), "3 heads, which is no multiple of the key's 2"),
        (op("attention", HEADS, HEADS, HEADS, mask=np.float16([0, 0])), "must be uint8, or float32"),
        (op("groupNormalization", HEADS, groups=2), "3 channels, which 2 groups cannot share"),
        (op("rotaryEmbedding", HEADS, ROW, ROW), "holds fewer pairs"),
        (op("rotaryEmbedding", HEADS, ROW[:, :2], ROW[:, :2]), "a row for each of 2 positions"),
        (op("topK", ROW, k=41), "k is 41"),
        (op("matmulNBits", ROW, PACKED, ROW[:, :1]), r"must have the shape \[1, 2\]"),
        (op("matmulNBits", ROW, PACKED, ROW[:, :2], bits=3), "must be 2, 4 or 8"),
        (op("matmulNBits", ROW, PACKED, ROW[:, :2], blockSize=24), "a power of two"),
        (op("matmulInteger", PACKED[0], PACKED[0].T, bZeroPoint=np.int8([0, 0])), "must be uint8 as b is"),
    ],
)
def test_a_wrong_call_is_explained(call, words):
    with pytest.raises(BadInput, match=words):
        expect_case(case_of(call))
