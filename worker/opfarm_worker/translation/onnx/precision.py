"""Reads from an optimised model whether the runtime has cast its 16-bit floats away."""

from onnx import ModelProto, TensorProto

from opfarm_worker.backend import Float16Mode

_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_COPYING = frozenset(
    {"Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Pad", "Reshape"}
    | {"ScatterElements", "ScatterND", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze", "Where"}
)


def float16_mode(optimised: bytes) -> Float16Mode | None:
    """None where a kernel computes on 16 bits itself, since a graph does not show what happens inside."""
    graph = ModelProto.FromString(optimised).graph
    halves = {tensor.name for tensor in graph.input if tensor.type.tensor_type.elem_type in _HALVES}
    halves |= {tensor.name for tensor in graph.initializer if tensor.data_type in _HALVES}
    widened: set[str] = set()
    mode = None
    for node in graph.node:  # ONNX keeps them in topological order.
        takes_half = not halves.isdisjoint(node.input)
        if node.op_type == "Cast":
            to = next(attribute.i for attribute in node.attribute if attribute.name == "to")
            if to in _HALVES:
                halves.update(node.output)
            elif to == TensorProto.FLOAT and takes_half:
                widened.update(node.output)
        elif takes_half:
            if node.op_type not in _COPYING:
                return None
            halves.update(node.output)
        elif not widened.isdisjoint(node.input):
            mode = Float16Mode.FLOAT32
    return mode
