"""Large windows are folded by rows and then by columns, which must give what whole windows give."""

import numpy as np
import pytest

from opfarm_suites.operators.resolve import resolve
from opfarm_suites.operators.webnn import pooling
from opfarm_suites.reference.reference import expect
from tests.suites.files.samples import load_text

OPTIONS = [
    "windowDimensions = [9, 10]",
    'windowDimensions = [2, 3], layout = "nhwc", padding = [3, 0, 1, 2]',
    "windowDimensions = [3, 2], padding = [1, 2, 0, 1], strides = [2, 3], dilations = [2, 4]",
    'windowDimensions = [2, 3], strides = [4, 3], outputShapeRounding = "ceil"',
]


def pool(operator, shape, options):
    recipe = '{ kind = "uniform", low = -1, high = 1, seed = 1 }'
    operand = f"{{ shape = {shape}, recipe = {recipe} }}"
    return f'[[case]]\noperator = "{operator}"\ninputs.input = {operand}\noptions = {{ {options} }}\n'


def reference(case):
    return expect(case, resolve(case), case.make_inputs(None), False)[0].values


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("operator", ["maxPool2d", "averagePool2d", "l2Pool2d"])
def test_both_ways_give_the_same_reference(tmp_path, monkeypatch, operator, options):
    [case] = load_text(tmp_path, pool(operator, [2, 3, 11, 13], options)).cases
    whole = reference(case)

    monkeypatch.setattr(pooling, "MOST_TERMS", 0)

    np.testing.assert_array_equal(reference(case), whole, strict=True)
