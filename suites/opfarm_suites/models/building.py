"""Makes an ONNX model again of the nodes that a case holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from opfarm_suites.dtypes import Array, format_of, numpy_type
from opfarm_suites.graph import Graph
from opfarm_suites.models.carrying import TEXT, Value, restored
from opfarm_suites.models.protos import require_harmless, subgraphs_of

_LEAST_IR_VERSION = 4
"""Before this one, each initializer had to be an input too."""
_LEAST_OUTSIDE_BYTES = 2**16


@dataclass(frozen=True)
class Built:
    model: ModelProto
    feeds: dict[str, Value]
    outside: dict[str, Array]
    """The values of the initializers that the model only names, each as a file called by its position."""


def build(graph: Graph, inputs: Mapping[str, Array], *, weights_outside: bool = False) -> Built:
    """`weights_outside` leaves large initializers out, since a message holds at most 2 GB."""
    onnx = graph.onnx
    assert onnx is not None
    header, nodes = ModelProto.FromString(onnx.header), list(map(NodeProto.FromString, onnx.nodes))
    require_harmless(nodes, header)
    model = ModelProto(
        ir_version=max(header.ir_version, _LEAST_IR_VERSION),
        opset_import=header.opset_import,
        functions=header.functions,
    )
    model.graph.name = "case"
    model.graph.node.extend(nodes)
    # Nodes on constants alone would be folded on the CPU, so then the first of those is fed.
    constants = set(graph.constants[1:] if graph.constants == graph.inputs else graph.constants)
    # Shapes are inferred also in a branch that is not taken, which these very sizes may not fit.
    branches = any(any(subgraphs_of(node)) for node in nodes)
    built = Built(model, {}, {})
    for name in graph.inputs:
        value = restored(inputs[name], onnx.foreign.get(name))
        if name not in constants or not isinstance(value, np.ndarray):
            built.feeds[name] = value
            kind = _type_of(graph, name, shaped=True)
            for size in kind.tensor_type.shape.dim if branches and name not in onnx.declared else ():
                size.Clear()
            model.graph.input.add(name=name, type=kind)
        elif weights_outside and name not in onnx.foreign and _may_lie_outside(value):
            model.graph.initializer.append(_named_only(name, value, str(len(built.outside))))
            built.outside[name] = value
        else:
            model.graph.initializer.append(numpy_helper.from_array(value, name))
    # Outputs state no shape, so that a wrong one comes back to be reported.
    for name in graph.outputs:
        model.graph.output.add(name=name, type=_type_of(graph, name, shaped=False))
    return built


def _may_lie_outside(array: Array) -> bool:
    """ONNX packs 4-bit values, so an array's bytes are not those of their file."""
    return array.nbytes >= _LEAST_OUTSIDE_BYTES and format_of(array.dtype).width >= 8


def _type_of(graph: Graph, name: str, *, shaped: bool) -> TypeProto:
    assert graph.onnx is not None
    if declared := graph.onnx.declared.get(name):
        kind: TypeProto = TypeProto.FromString(declared)
        return kind
    if (foreign := graph.onnx.foreign.get(name)) is None:
        dtype, shape = graph.types[name].dtype.numpy, graph.types[name].shape
    else:
        dtype = np.dtype(object) if foreign.element == TEXT else numpy_type(foreign.element)
        shape = foreign.shapes[0]
    element = helper.np_dtype_to_tensor_dtype(dtype)
    if foreign and foreign.sequence:
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element, None))
    return helper.make_tensor_type_proto(element, shape if shaped else None)


def _named_only(name: str, array: Array, file: str) -> TensorProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, dims=array.shape, data_type=element, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=file)
    return tensor
