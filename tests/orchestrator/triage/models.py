"""Small ONNX models, in which a fault can be buried. Each node is named after its output."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs, [output], name=output, **attributes)


def chain(source, name, count):
    """So many harmless nodes in a row. The last one's output has the name."""
    names = [source, *(f"{name}{number}" for number in range(1, count)), name]
    return [node(("Sin", "Relu", "Sigmoid")[n % 3], [names[n]], names[n + 1]) for n in range(count)]


def save(path, nodes, shape, weights=None, element=TensorProto.FLOAT):
    """The one input is `x`, and the one output that of the last node."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def with_fusion(path, before=6, after=6):
    """What backends/fusing.py gets wrong, with a branch that is of no account between its two nodes."""
    nodes = [
        *chain("x", "head", before),
        node("Tanh", ["head"], "tanh"),
        *chain("head", "aside", 3),
        node("Neg", ["tanh"], "neg"),
        *chain("aside", "tail", after),
        node("Add", ["neg", "tail"], "y"),
    ]
    return save(path, nodes, [4, 30])


def with_data(path, inputs, outputs):
    """Makes an ONNX test folder of the model's folder."""
    (data := path.parent / "test_data_set_0").mkdir()
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for number, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{kind}_{number}.pb")
    return path.parent


def operands_in(folder):
    """The operators of a test folder's model, and its inputs and weights by name."""
    graph = onnx.load(folder / "model.onnx").graph
    tensors = [*map(onnx.load_tensor, sorted(folder.glob("test_data_set_0/input_*.pb"))), *graph.initializer]
    return [each.op_type for each in graph.node], {each.name: numpy_helper.to_array(each) for each in tensors}
