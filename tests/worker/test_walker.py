"""An operator or a type that a backend has no rule for is decomposed or unsupported, on every backend."""

from contextlib import closing
from enum import StrEnum

import ml_dtypes
import numpy as np
import pytest

from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker import registry
from opfarm_worker.backend import Device, Kernel, Setup, Unavailable, Unsupported
from opfarm_worker.protocol.kernel_rules import call_of
from opfarm_worker.walker import Rulebook, Walk
from tests.support import browsers
from tests.support.needs import lacks

X = np.float32([-2, 0.5, 3])
VECTOR = TensorType(dtype=DType.FLOAT32, shape=X.shape)
WITH_RULES_IN_BROWSER = [name for name in registry.IN_BROWSER if registry.BUILT_IN[name].rulebook]
NATIVE = [name for name in registry.BUILT_IN if name not in registry.ON_REQUEST]


def graph_of(*lines, decompositions=None, types=None):
    """Each line is an output, an operator and its operands. The last output is the graph's."""
    steps = [Step(operator=op, inputs=tuple(given), outputs=(y,)) for y, op, *given in map(str.split, lines)]
    names = dict.fromkeys(name for step in steps for name in (*step.inputs, *step.outputs))
    return Graph(
        inputs=tuple(name for name in names if all(name not in step.outputs for step in steps)),
        steps=steps,
        outputs=steps[-1].outputs,
        types=dict.fromkeys(names, VECTOR) | (types or {}),
        decompositions=decompositions or {},
    )


CUBE = graph_of("s square n", "c mul s n", decompositions={0: graph_of("s mul n n")})
NESTED = graph_of("n neg x", "c cube n", "y abs c", decompositions={1: CUBE})
UNKNOWN = graph_of("y cube x")


class Newer(StrEnum):
    FLOAT6 = "float6_e2m3fn"


SIX_BITS = TensorType.model_construct(dtype=Newer.FLOAT6, shape=X.shape)
IN_A_NEWER_TYPE = graph_of("y neg x").model_copy(update={"types": {"x": SIX_BITS, "y": SIX_BITS}})
REFUSED = [
    pytest.param(UNKNOWN, X, "has nothing for cube$", id="operator"),
    pytest.param(IN_A_NEWER_TYPE, X.astype(ml_dtypes.float6_e2m3fn), "has no float6_e2m3fn$", id="type"),
]


def opened(name, **more):
    backend = registry.load(name)
    try:
        return closing(backend.open(Setup(device=next(iter(backend.devices())), **more)))
    except Unavailable as error:
        lacks(f"{name}: {error}")


def translated(name, graph, x):
    return registry.load(name).translate(graph, {"x": x}, Setup(device=Device()))


def assert_decomposes(session):
    outputs = session.run(NESTED, {"x": X})
    assert (outputs.arrays["y"].tolist(), outputs.decomposed) == ([8, 0.125, 27], ("cube", "square"))
    assert session.run(graph_of("y neg x"), {"x": X}).decomposed == ()


@pytest.mark.parametrize("name", NATIVE)
def test_a_decomposition_stands_in_and_the_result_says_so(name):
    with opened(name) as session:
        assert_decomposes(session)


def test_a_browser_runs_a_decomposition(tmp_path, monkeypatch):
    for name, value in (browsers.chromium_with_webnn() | {"OPFARM_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    with opened("webnn") as session:
        assert_decomposes(session)


@pytest.mark.parametrize("name", WITH_RULES_IN_BROWSER)
def test_a_pages_program_names_what_was_decomposed(name):
    assert translated(name, NESTED, X).decomposed == ("cube", "square")


def test_beside_a_users_kernel_the_other_steps_are_decomposed(tmp_path):
    path = tmp_path / "same.wat"
    path.write_text('(module (func (export "op") (param f32) (result f32) (local.get 0)))')
    with opened("wasmtime", kernel=Kernel(call=call_of("abs"), name=path.name, path=path)) as session:
        outputs = session.run(NESTED, {"x": X})
    assert (outputs.arrays["y"].tolist(), outputs.decomposed) == ([8, -0.125, -27], ("cube", "square"))


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize(("graph", "x", "words"), REFUSED)
def test_what_has_no_rule_is_unsupported(name, graph, x, words):
    with opened(name) as session, pytest.raises(Unsupported, match=words):
        session.run(graph, {"x": x})


@pytest.mark.parametrize("name", WITH_RULES_IN_BROWSER)
@pytest.mark.parametrize(("graph", "x", "words"), REFUSED)
def test_what_has_no_rule_never_reaches_a_page(name, graph, x, words):
    with pytest.raises(Unsupported, match=words):
        translated(name, graph, x)


def walk(graph, *operators):
    return Walk(graph, Rulebook("it", dict.fromkeys(operators), [DType.FLOAT32]))


def test_a_backends_own_operator_comes_before_a_decomposition():
    found = walk(NESTED, "neg", "abs", "mul", "square")

    assert [step.operator for step in found.steps] == ["neg", "square", "mul", "abs"]
    assert found.decomposed == ("cube",)


def test_a_refusal_names_the_decomposition_that_needs_what_is_lacking():
    with pytest.raises(Unsupported, match="it has nothing for mul, which the decomposition of square needs"):
        walk(NESTED, "neg", "abs")
    wide = graph_of("w neg x", "y neg w", types={"w": TensorType(dtype=DType.INT64, shape=X.shape)})
    with pytest.raises(Unsupported, match="it has no int64, which the decomposition of cube needs"):
        walk(graph_of("y cube x", decompositions={0: wide}), "neg")
