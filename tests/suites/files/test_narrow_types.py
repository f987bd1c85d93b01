"""The types that numpy lacks, in suite files."""

import numpy as np
import pytest

from opfarm_results.measuring.check import check
from opfarm_suites.cases.case import Tensor
from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import DType
from tests.suites.files.samples import load_text
from tests.suites.files.test_wpt import assert_loads_back

WIDEN = 'operator = "cast"\noptions.dataType = "float32"\n'
DEQUANTIZE = 'operator = "dequantizeLinear"\ninputs.scale = [0.5]\ninputs.zeroPoint = [1]\n'


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (f'{WIDEN}dtype = "bfloat16"\ninput = [1.003906251, 257]', [1.0078125, 256], [1, 256]),
        (f'{WIDEN}dtype = "float8_e4m3fn"\ninput = [0.3, 460]', [0.3125, 448], [0.28125, 448]),
        (f'{DEQUANTIZE}dtype = "int4"\ninput = [-8, 7]', [-4.5, 3], [3.5, 3]),
        (f'{DEQUANTIZE}dtype = "uint4"\ninput = [15, 0]', [7, -0.5], [-0.5, 7]),
        ('operator = "cast"\noptions.dataType = "float8_e5m2"\ninput = [1e6]', [57344], ["inf"]),
        (
            'operator = "cast"\noptions = { dataType = "float8_e5m2", saturate = false }\ninput = [1e6]',
            ["inf"],
            [57344],
        ),
        ('operator = "neg"\ndtype = "bfloat16"\ninput = [1]\ntolerance.ulp = 2', [-1.015625], [-1.0234375]),
    ],
)
def test_a_right_answer_agrees_and_dumps_and_a_wrong_one_disagrees(tmp_path, text, right, wrong):
    good, bad = (load_text(tmp_path, f"{text}\nexpected = {values}") for values in (right, wrong))

    assert (check(good).agree, len(check(bad).disagreements)) == (1, 1)
    assert_loads_back(tmp_path, good.cases)


@pytest.mark.parametrize("dtype", [DType.BFLOAT16, DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2])
def test_every_number_is_dumped_as_a_literal_that_reads_back(tmp_path, dtype):
    (case,) = load_text(tmp_path, f'{WIDEN}dtype = "{dtype}"\ninput = [1]').cases
    every = np.arange(256**dtype.bits.itemsize, dtype=dtype.bits).view(dtype.numpy)
    with np.errstate(invalid="ignore"):
        numbers = every[~np.isnan(every)]

    assert_loads_back(tmp_path, [case.but(inputs={"input": Tensor.of(numbers)})])
    assert "recipe" not in (tmp_path / "dumped.json").read_text()


def test_four_bits_must_hold_each_value_and_made_up_ones_fit(tmp_path):
    with pytest.raises(BadInput, match="holds 8, but int4 runs from -8 to 7"):
        load_text(tmp_path, f'{DEQUANTIZE}dtype = "int4"\ninput = [8]')
    (case,) = load_text(tmp_path, f'{DEQUANTIZE}dtype = "int4"\ninput.shape = [99]').cases
    assert set(case.make_inputs()["input"].tolist()) == set(range(1, 8))


def test_a_npy_file_without_a_types_name_is_read_only_as_a_stated_type_that_fits(tmp_path):
    np.save(tmp_path / "x.npy", DType.BFLOAT16.rounded([[1.5, 2**100], [3, 4]]).T)
    text = f'{WIDEN}input = "x.npy"\n'

    (case,) = load_text(tmp_path, f'{text}dtype = "bfloat16"').cases

    assert case.make_inputs()["input"].tolist() == [[1.5, 3], [2**100, 4]]
    with pytest.raises(BadInput, match="State their dtype"):
        load_text(tmp_path, text)
    for other in ("float16", "float8_e4m3fn"):
        with pytest.raises(BadInput, match=f"They are not {other}"):
            load_text(tmp_path, f'{text}dtype = "{other}"')
