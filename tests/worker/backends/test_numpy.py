import numpy as np
import pytest

from opfarm_suites.operators.resolve import resolve
from opfarm_worker.backend import Float16Mode, Setup
from opfarm_worker.backends.numpy import BACKEND
from tests.worker.lowering.checked import case_of


def compute(operator, *arrays, float16="float32", **options):
    (device,) = BACKEND.devices()
    session = BACKEND.open(Setup(device=device, options={"float16": float16}))
    case = case_of(operator, *arrays, **options)
    inputs = case.make_inputs()
    for array in inputs.values():
        array.flags.writeable = False
    return session.run(resolve(case), inputs)


def test_its_one_device_offers_each_float16_mode():
    (device,) = BACKEND.devices()
    assert device.dimensions == {"library_version": np.__version__}
    assert device.options == {"float16": ("float32", "mixed", "native")}


@pytest.mark.parametrize(("mode", "wanted"), [("float32", 4096), ("mixed", 4096), ("native", 2048)])
def test_only_native_mode_accumulates_in_float16(mode, wanted):
    """In float16, 2048 + 1 rounds back to 2048."""
    row, rows = np.ones((1, 4096), np.float16), np.ones((4096, 4096), np.float16)
    results = [
        compute("reduceSum", row, float16=mode),
        compute("cumulativeSum", row, axis=1, float16=mode),
        compute("matmul", row, row.T, float16=mode),
        compute("matmul", rows, row.T, float16=mode),
    ]
    assert [result.arrays["y0"].max() for result in results] == [wanted] * 4
    assert {result.computed_as for result in results} == {Float16Mode(mode)}


@pytest.mark.parametrize(("mode", "wanted"), [("float32", 2**-20), ("mixed", 0), ("native", 0)])
def test_only_float32_mode_widens_elementwise_arithmetic(mode, wanted):
    x = np.array([1 + 2**-10], np.float16)
    result = compute("linear", x, alpha=1 + 2**-10, beta=-(1 + 2**-9), float16=mode)
    assert result.arrays["y0"].item() == wanted


def test_float32_is_numpy_s_own_arithmetic():
    x = np.random.default_rng(0).uniform(0, 9, (64, 5000)).astype(np.float32)
    result = compute("reduceSum", x, axes=(0,))
    assert result.computed_as is None
    np.testing.assert_array_equal(result.arrays["y0"], x.sum(0))
    np.testing.assert_array_equal(compute("reduceSum", x, axes=(1,)).arrays["y0"], x.sum(1))
    np.testing.assert_array_equal(compute("exp", x).arrays["y0"], np.exp(x))
    np.testing.assert_array_equal(compute("matmul", x, x[:9].T.copy()).arrays["y0"], x @ x[:9].T.copy())


def test_integer_division_truncates_and_never_traps():
    a = np.array([7, -7, 7, -7, -(2**63), 2**53 + 1, -(2**63), 1], np.int64)
    b = np.array([2, 2, -2, -2, 3, 1, -1, 0], np.int64)
    assert compute("div", a, b).arrays["y0"][:6].tolist() == [3, -3, -3, 3, -(2**63 // 3), 2**53 + 1]


def test_integer_powers_are_exact():
    a, b = np.array([3, -1, -1, 1, 2, 0], np.int64), np.array([39, -3, -2, -5, -1, 0], np.int64)
    assert compute("pow", a, b).arrays["y0"].tolist() == [3**39, -1, 1, 1, 0, 1]
