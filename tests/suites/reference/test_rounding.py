from fractions import Fraction

import mpmath
import numpy as np
import pytest

from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.reference.reference import evaluate
from opfarm_suites.tensor import DType, TensorType


def reference(operator, x, **options):
    step = Step(operator=operator, inputs=("x",), outputs=("y",), options=options)
    graph = resolve_steps({"x": TensorType(dtype=DType.of(x), shape=x.shape)}, [step], ("y",))
    return evaluate(graph, {"x": x})["y"]


def nearest(true, dtype):
    """The value of the type that is nearest to an exact fraction, and the even one of two."""
    guess = dtype.type(float(true))
    candidates = (np.nextafter(guess, dtype.type(-np.inf)), guess, np.nextafter(guess, dtype.type(np.inf)))
    return min(candidates, key=lambda c: (abs(Fraction(float(c)) - true), c.view(f"u{dtype.itemsize}") & 1))


def precisely(function):
    def true(x):
        with mpmath.workprec(400):
            sign, mantissa, exponent, _ = function(mpmath.mpf(float(x)))._mpf_
        return (-1) ** sign * int(mantissa) * Fraction(2) ** exponent

    return true


def counting(first, count=400):
    return (np.float32(first).view(np.uint32) + np.arange(count, dtype=np.uint32)).view(np.float32)


def hexes(*texts):
    return np.array([float.fromhex(text) for text in texts], np.float32)


HARD = [
    ("log", hexes("0x1.2f1fd6p+3", "0x1.827a74p-7", "0x1.bacb4ap+25"), precisely(mpmath.log)),
    ("sin", hexes("0x1.33333p+13", "-0x1.33333p+13"), precisely(mpmath.sin)),
    ("cos", hexes("0x1.3170fp+63", "0x1.2b9622p+67"), precisely(mpmath.cos)),
    ("gelu", np.append(counting(1e-44, 40), counting(-1e-44, 40)), precisely(lambda x: x * mpmath.ncdf(x))),
    ("hardSwish", np.append(counting(1e-44), counting(-1e-44)), lambda x: x * (x + 3) / 6),
    ("sigmoid", hexes("0x1.8p-22", "-0x1.8p-23"), precisely(lambda x: 1 / (1 + mpmath.exp(-x)))),
]


@pytest.mark.parametrize(("operator", "x", "true"), HARD, ids=[f"{name}-{x.dtype}" for name, x, _ in HARD])
def test_a_value_that_float64_would_misround_is_rounded_correctly(operator, x, true):
    right = np.array([nearest(true(Fraction(float(each))), x.dtype) for each in x])
    through_float64 = OPERATORS[operator].reference(x.astype(np.float64)).astype(x.dtype)

    assert reference(operator, x).tolist() == right.tolist()
    assert through_float64.tolist() != right.tolist()


def test_hard_sigmoid_is_right_where_its_terms_cancel():
    x = counting(-2.499, 4194)
    assert x[-1] <= -2.4999997
    true = (
        max(Fraction(float(np.float32(0.2))) * Fraction(float(each)) + Fraction(1, 2), Fraction(0))
        for each in x
    )
    assert reference("hardSigmoid", x).tolist() == [nearest(each, x.dtype) for each in true]


def test_a_true_tie_goes_to_the_even_neighbour():
    x = np.array([1, 3, -1, -3], np.float32) * 2.0**-24
    assert (reference("linear", x, beta=1.0)[:2] - 1).tolist() == [0, 2.0**-22]
    assert (reference("linear", x, beta=-1.0)[2:] + 1).tolist() == [0, -(2.0**-22)]


@pytest.mark.parametrize(("beta", "rounds_up"), [(-(2.0**-80), False), (0.0, False), (2.0**-80, True)])
def test_a_term_that_float64_drops_decides_a_tie(beta, rounds_up):
    x = np.array([1 + 2.0**-12], np.float32)  # whose square ends in half a step
    assert reference("linear", x, alpha=float(x[0]), beta=beta) == 1 + 2.0**-11 + rounds_up * 2.0**-23


@pytest.mark.parametrize(("beta", "result"), [(-1.0, np.finfo(np.float32).max), (0.0, np.inf), (1.0, np.inf)])
def test_the_threshold_of_overflow_is_a_tie_like_any_other(beta, result):
    x = np.array([(2**25 - 1) // 31 * 2.0**103], np.float32)
    assert reference("linear", x, alpha=31.0, beta=beta) == result
