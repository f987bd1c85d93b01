"""From a graph to calls of MLGraphBuilder. Graphs already use WebNN's names, so little is to be done."""

import math
from collections.abc import Mapping
from typing import TypedDict

from opfarm_suites.dtypes import INTEGERS_4
from opfarm_suites.graph import Graph, Option, Step
from opfarm_suites.tensor import TensorType
from opfarm_worker.walker import WEBNN_TYPES, Rulebook, Walk

_SIGNATURES = {
    "a b": "add sub mul div max min pow equal notEqual greater greaterOrEqual lesser lesserOrEqual "
    "logicalAnd logicalOr logicalXor gemm matmul",
    "a": "logicalNot isNaN isInfinite",
    "condition trueValue falseValue": "where",
    "inputs axis": "concat",
    "input": "abs averagePool2d ceil clamp cos elu erf exp floor gelu hardSigmoid hardSwish identity "
    "instanceNormalization l2Pool2d layerNormalization leakyRelu linear log maxPool2d neg reciprocal "
    "reduceL1 reduceL2 reduceLogSum reduceLogSumExp reduceMax reduceMean reduceMin reduceProduct reduceSum "
    "reduceSumSquare relu resample2d reverse roundEven sigmoid sign sin softplus softsign sqrt tan tanh "
    "transpose triangular",
    "input axis": "argMax argMin cumulativeSum softmax",
    "input beginningPadding endingPadding": "pad",
    "input dataType": "cast",
    "input filter": "conv2d convTranspose2d",
    "input indices": "gather gatherElements gatherND",
    "input indices updates": "scatterElements scatterND",
    "input mean variance": "batchNormalization",
    "input newShape": "expand reshape",
    "input repetitions": "tile",
    "input scale zeroPoint": "dequantizeLinear quantizeLinear",
    "input slope": "prelu",
    "input splits": "split",
    "input starts sizes": "slice",
    "input weight recurrentWeight steps hiddenSize": "gru lstm",
    "input weight recurrentWeight hiddenState hiddenSize": "gruCell",
    "input weight recurrentWeight hiddenState cellState hiddenSize": "lstmCell",
}
ARGUMENTS = {name: tuple(key.split()) for key, names in _SIGNATURES.items() for name in names.split()}
"""The positional arguments of each of WebNN's operators, in order."""
RULEBOOK = Rulebook("WebNN", ARGUMENTS, (*WEBNN_TYPES, *INTEGERS_4))


class BuilderCall(TypedDict):
    operator: str
    operands: list[tuple[str, str]]
    """The positional operands, as their names in opSupportLimits and their tensors."""
    values: list[Option]
    """The positional arguments that follow them."""
    named: dict[str, str]
    options: dict[str, Option]
    outputs: tuple[str, ...]


class Calls(TypedDict):
    inputs: list[str]
    constants: list[str]
    calls: list[BuilderCall]
    outputs: tuple[str, ...]
    decomposed: tuple[str, ...]


def translate(graph: Graph) -> Calls:
    walk = Walk(graph, RULEBOOK)
    # dispatch() refuses an input that no output depends on.
    needed = set(graph.outputs)
    calls = []
    for step in reversed(walk.steps):
        if needed.intersection(step.outputs):
            needed.update(step.operands)
            calls.append(_call(step, walk.types))
    given = [name for name in graph.inputs if name in needed]
    return {
        "inputs": [name for name in given if name not in graph.constants],
        "constants": [name for name in given if name in graph.constants],
        "calls": calls[::-1],
        "outputs": graph.outputs,
        "decomposed": walk.decomposed,
    }


def _call(step: Step, types: Mapping[str, TensorType]) -> BuilderCall:
    options = dict(step.options)
    roles = [name for name in ARGUMENTS[step.operator] if name not in options]
    values = [options.pop(name) for name in ARGUMENTS[step.operator] if name in options]
    if step.operator == "concat":
        roles *= len(step.inputs)
    if "outputShapeRounding" in options:
        options["roundingType"] = options["outputShapeRounding"]  # its name in earlier drafts
    if step.operator == "resample2d" and _scales_say_it(step, types[step.inputs[0]]):
        del options["sizes"]  # which would override them, and leave the browser's own arithmetic untested
    return {
        "operator": step.operator,
        "operands": list(zip(roles, step.inputs, strict=True)),
        "values": values,
        "named": step.named,
        "options": options,
        "outputs": step.outputs,
    }


def _scales_say_it(step: Step, x: TensorType) -> bool:
    pairs = zip(step.integers("axes"), step.numbers("scales"), strict=True)
    return step.integers("sizes") == tuple(math.floor(x.shape[axis] * scale) for axis, scale in pairs)
