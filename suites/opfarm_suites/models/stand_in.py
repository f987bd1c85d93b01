"""Values for a node that has no reference, so that the nodes after it still get real operands.

They come from ONNX Runtime's CPU provider where that is installed. Nothing is ever judged by them.
"""

import os
from collections.abc import Mapping
from importlib.util import find_spec

from onnx import ModelProto, NodeProto

from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Graph, OnnxGraph
from opfarm_suites.models.building import build
from opfarm_suites.models.carrying import Value, carried
from opfarm_suites.models.protos import name_of, operator_of
from opfarm_suites.tensor import DType, TensorType

_FATAL = 4


def results(node: NodeProto, header: ModelProto, operands: Mapping[str, Value]) -> list[Value]:
    """Gives none where the runtime is missing or lacks the node. Operands that it rejects are bad input."""
    carriers = {name: found for name, value in operands.items() if (found := carried(value))}
    if len(carriers) < len(operands) or not find_spec("onnxruntime"):
        return []
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    arrays = {name: array for name, (array, _) in carriers.items()}
    onnx = OnnxGraph(
        header=header.SerializeToString(),
        nodes=(node.SerializeToString(),),
        foreign={name: foreign for name, (_, foreign) in carriers.items() if foreign},
    )
    types = {name: TensorType(dtype=DType.of(x), shape=x.shape) for name, x in arrays.items()}
    built = build(Graph(inputs=tuple(arrays), steps=(), outputs=(), types=types, onnx=onnx), arrays)
    # Shapes that do not fit then fail in the run, and are not taken for a node that the runtime lacks.
    for each in built.model.graph.input:
        if each.type.HasField("tensor_type"):
            each.type.tensor_type.ClearField("shape")
    for name in filter(None, node.output):
        built.model.graph.output.add(name=name)

    onnxruntime.set_seed(0)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL
    try:
        model = built.model.SerializeToString()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception:  # Its exceptions share no class of their own.
        return []
    try:
        return list(session.run(None, built.feeds))
    except RuntimeError:  # The node has run, and numpy has no type for its result.
        return []
    except Exception as error:
        words = " ".join(str(error).rpartition("Status Message:")[2].split())[-300:]
        raise BadInput(
            f"the node {name_of(node)!r} ({operator_of(node)}) cannot run on these inputs: {words} "
            "Give others with --input or --dim."
        ) from None
