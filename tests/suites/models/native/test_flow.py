"""Subgraphs, sequences and a model's own functions."""

import math

import numpy as np
import pytest
from onnx import parser

from opfarm_suites.models.native import NodeReference, NoReference, flow
from opfarm_suites.models.protos import reads_of
from tests.suites.models.native.nodes import assert_close, by_onnxruntime, normal

X = normal(2, 3, 4)
FEEDS = {"x": X, "yes": np.array(True), "n": np.array(3)}
FUNCTIONS = """
    <domain: "my", opset_import: ["": 18, "my": 1]>
    Outer <slope> (a) => (b) { c = my.Inner <alpha = @slope> (a)  d = my.Inner (a)  b = Add(c, d) }
    <domain: "my", opset_import: ["": 18]>
    Inner <alpha: float = 0.25> (a, most) => (b) {
        c = LeakyRelu <alpha: float = @alpha> (a)  b = Clip(c, , most) }
"""
UNANSWERABLE = """
    <domain: "my", opset_import: ["": 18]>
    Noisy (a) => (b) { b = RandomNormalLike(a) }
    <domain: "my", opset_import: ["my": 1]>
    Endless (a) => (b) { b = my.Endless(a) }
"""


def model_of(node, outputs="y", opset=18, functions=""):
    imports = f'<ir_version: 9, opset_import: ["": {opset}, "my": 1]>'
    return parser.parse_model(
        f"{imports} g (float[2,3,4] x, bool yes, int64 n) => ({outputs}) {{ {node} }} {functions}"
    )


def results_of(model, method="own"):
    values = dict(FEEDS)
    for node in model.graph.node:
        operands = {name: values[name] for name in reads_of(node)}
        reference = NodeReference(node, model)
        results = reference.own(operands) if method == "own" else reference.wide(operands, operands)
        values |= zip(node.output, results, strict=True)
    return [values[output.name] for output in model.graph.output]


def branch(nodes):
    return (
        f"y = If(yes) <then_branch = t () => (a) {{ {nodes} }}, else_branch = e () => (b) {{ b = Neg(x) }}>"
    )


MODELS = {
    "if": model_of(branch("a = Erf(x)")),
    "loop that stacks matrices": model_of(
        """y, z = Loop(n, , x) <body = b (int64 i, bool go, s) => (on, t, u) <float k = {0.5}> {
            on = Identity(go)  f = Cast <to = 1> (i)  h = Mul(s, k)  t = Add(h, f)  u = Mul(s, x) }>""",
        "y, z",
    ),
    "loop that ends itself": model_of(
        """y = Loop(, yes) <body = b (int64 i, bool go) => (on, t) { on = Less(i, n)  t = Identity(i) }>"""
    ),
    "loop that fills a sequence": model_of(
        """none = SequenceEmpty()
        y = Loop(n, yes, none) <body = b (int64 i, bool go, seq(float) s) => (on, t) {
            on = Identity(go)  row = Gather <axis = 1> (x, i)  e = Exp(row)  t = SequenceInsert(s, e) }>
        z = ConcatFromSequence <axis = 0> (y)""",
        "y, z",
    ),
    "scan backwards along other axes": model_of(
        """first = ReduceSum <keepdims = 0> (x)
        y, z = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [2], scan_output_directions = [1],
            body = b (float s, row) => (t, u) { u = Add(s, row)  t = ReduceMax <keepdims = 0> (u) }>""",
        "y, z",
    ),
    "scan of opset 8": model_of(
        'y = Scan("", x) <num_scan_inputs = 1, body = b (float[4] row) => (float[4] u) { u = Tanh(row) }>',
        opset=8,
    ),
    "sequence map": model_of(
        """s = SplitToSequence <axis = 1> (x)
        y = SequenceMap(s, x) <body = b (float[2,1,4] a, float[2,3,4] all) => (float[2,3,4] u) {
            u = Mul(a, all) }>"""
    ),
    "optional": model_of("o = Optional(x)  y = OptionalGetElement(o)  z = OptionalHasElement(o)", "y, z"),
    "functions": model_of("y = my.Outer <slope = 3.0> (x)", functions=FUNCTIONS),
}


@pytest.mark.parametrize("name", MODELS)
def test_results_are_those_of_onnxruntime(name):
    assert_close(results_of(MODELS[name]), by_onnxruntime(MODELS[name], FEEDS))


def test_a_subgraph_stays_in_float64_through_casts_and_constants():
    nodes = """f = Cast <to = 1> (n)  k = Constant <value_float = 7.0> ()  q = Div(f, k)  e = Erf(q)
        d = Cast <to = 11> (e)  c = CastLike(d, x)  a = Mul(c, x)"""
    (wide,), (own,) = (results_of(model_of(branch(nodes)), method) for method in ("wide", "own"))
    np.testing.assert_allclose(wide, math.erf(3 / 7) * X.astype(np.float64), rtol=1e-14)
    np.testing.assert_array_equal(own, wide.astype(np.float32), strict=True)


def test_a_cast_to_float16_rounds_inside_a_subgraph():
    (y,) = results_of(model_of(branch("h = Cast <to = 10> (x)  c = CastLike(x, h)  a = Cast <to = 1> (c)")))
    np.testing.assert_array_equal(y, X.astype(np.float16).astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (branch("a = my.Noisy(x)"), "RandomNormalLike draws random numbers"),
        (branch("a = Dropout(x, , yes)"), "Dropout draws random numbers"),
        ("y = my.Endless(x)", "RecursionError"),
        ("y = Loop(, yes) <body = b (i, go) => (go, i) {}>", "had not ended after 50 trips"),
    ],
)
def test_what_has_no_answer_inside_has_none_outside(node, words, monkeypatch):
    monkeypatch.setattr(flow, "MOST_TRIPS", 50)
    with pytest.raises(NoReference, match=words):
        results_of(model_of(node, functions=UNANSWERABLE))
