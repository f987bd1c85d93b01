"""How `resolve` writes a step in other operators. The operators here exist only in these tests."""

import numpy as np
import pytest

from opfarm_suites import operators
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step
from opfarm_suites.operators import resolve
from opfarm_suites.operators.calls import call
from opfarm_suites.operators.definition import Kind, Operator
from opfarm_suites.operators.parameters import double
from opfarm_suites.reference.reference import evaluate
from opfarm_suites.tensor import DType, TensorType
from tests.suites.calls import f32


def _cube(x):
    return call("mul", call("mul", x, x), x)


def _both(x, scale_by, bias=None):
    cube = call("cube", call("linear", x, alpha=scale_by))
    return [cube, call("add", call("cube", cube), bias)]


def _first_half(x):
    return call("tile", call("split", x, splits=2), repetitions=(2,))


@pytest.fixture(autouse=True)
def _more_operators(monkeypatch):
    def defined(name, decomposition, **fields):
        return {name: Operator(name, np.positive, Kind.EXACT, decomposition=decomposition, **fields)}

    known = {
        **operators.OPERATORS,
        **defined("cube", _cube),
        **defined("firstHalf", _first_half),
        **defined("shrunk", lambda x: call("reduceSum", x)),
        **defined("mistyped", lambda x: call("mull", x, x)),
        **defined(
            "both",
            _both,
            parameters={"scaleBy": double(2)},
            named=("bias",),
            shape=lambda x: [x.shape, x.shape],
            count=lambda step: 2,
        ),
    }
    for module in (operators, resolve):
        monkeypatch.setattr(module, "OPERATORS", known)


def step(operator, x, *outputs, **named):
    return Step(operator=operator, inputs=(x,), named=named, outputs=outputs)


def resolved(*steps):
    pair = TensorType(dtype=DType.FLOAT32, shape=(2,))
    return resolve.resolve_steps({"x": pair, "b": pair}, steps, steps[-1].outputs)


def flattened(graph):
    for index, each in enumerate(graph.steps):
        yield from flattened(graph.decompositions[index]) if index in graph.decompositions else [each]


def test_a_decomposition_reads_the_operands_and_writes_the_outputs():
    graph = resolved(step("neg", "x", "t"), step("cube", "t", "y"))
    assert list(graph.decompositions) == [1]
    inner = graph.decompositions[1]
    assert (inner.inputs, inner.outputs) == (("t",), ("y",))
    assert evaluate(inner, {"t": f32(2, -3)})["y"].tolist() == [8, -27]


def test_nested_decompositions_take_no_name_that_is_in_use():
    graph = resolved(
        step("cube", "x", "inner1"),
        step("both", "inner1", "inner0", "inner4", bias="b"),
        step("neg", "x", "y"),
    )
    steps = list(flattened(graph))
    written = [name for each in steps for name in each.outputs]
    assert len(set(written)) == len(written) == 9

    flat = resolve.resolve_steps({name: graph.types[name] for name in "xb"}, steps, ["inner0", "inner4"])
    results = evaluate(flat, {"x": f32(1, -1), "b": f32(1, 2)})
    assert [values.tolist() for values in results.values()] == [[8, -8], [513, -510]]


def test_an_inner_call_with_several_outputs_stands_for_its_first():
    inner = resolved(step("firstHalf", "x", "y")).decompositions[0]
    assert evaluate(inner, {"x": f32(5, 7)})["y"].tolist() == [5, 5]


@pytest.mark.parametrize(
    ("operator", "cause"),
    [
        ("shrunk", r"it gives float32\[\], but the operator gives float32\[2\]"),
        ("mistyped", "Did you mean 'mul'"),
    ],
)
def test_a_wrong_decomposition_is_named(operator, cause):
    with pytest.raises(BadInput, match=f"the decomposition of {operator}: .*{cause}"):
        resolved(step(operator, "x", "y"))
