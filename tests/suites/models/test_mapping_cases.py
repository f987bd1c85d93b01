"""The rules of the mapping against ONNX's own node cases."""

import warnings

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from opfarm_suites.cases.model import Stated
from opfarm_suites.models.mapping import RULES, map_node
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.reference.reference import evaluate


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else value


@pytest.fixture(scope="module")
def mapped_cases():
    """Each case of one node that maps, with its operands and its mapping."""
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if len(case.model.graph.node) == 1]
    found = []
    for case in cases:
        graph, opset = case.model.graph, case.model.opset_import[0].version
        operands = {x.name: _array(value) for x, value in zip(graph.input, case.data_sets[0][0], strict=True)}
        if mapped := map_node(graph.node[0], opset, operands, operands, "inner/"):
            found.append((case, operands, mapped))
    return found


def test_most_cases_map_and_every_rule_has_one(mapped_cases):
    assert len(mapped_cases) >= 550
    # All cases of the first also ask for the mean, and the others are not ONNX's. test_mapping.py has some.
    assert RULES.keys() - {case.model.graph.node[0].op_type for case, *_ in mapped_cases} <= {
        "LayerNormalization",
        "SimplifiedLayerNormalization",
        "com.microsoft.MatMulNBits",
    }


def test_the_steps_give_the_expected_outputs(mapped_cases):
    for case, operands, mapped in mapped_cases:
        graph, tensors = mapped.graph, operands | mapped.constants
        results = evaluate(
            graph, {name: graph.types[name].dtype.rounded(tensors[name]) for name in graph.inputs}
        )
        for name, expected in zip(graph.outputs, map(_array, case.data_sets[0][1]), strict=True):
            actual = results[name].astype(bool) if name in mapped.booleans else results[name]
            rtol = Stated(rtol=case.rtol).rtol_in(graph.types[name].dtype)
            np.testing.assert_allclose(actual, expected, rtol, case.atol, err_msg=case.name, strict=True)


def test_the_steps_resolve_again_unchanged_and_keep_to_their_names(mapped_cases):
    for case, operands, mapped in mapped_cases:
        graph = mapped.graph
        inputs = {name: graph.types[name] for name in graph.inputs}
        assert resolve_steps(inputs, graph.steps, graph.outputs).steps == graph.steps
        assert graph.outputs == tuple(filter(None, case.model.graph.node[0].output))
        assert inputs.keys() - operands.keys() == mapped.constants.keys()
        assert all(name.startswith("inner/") for name in graph.types.keys() - {*operands, *graph.outputs})
