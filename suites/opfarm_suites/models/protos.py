"""Small questions about ONNX's messages, which reading, the reference and the backends all ask."""

from collections.abc import Iterable, Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from opfarm_suites.errors import BadInput

_OWN_DOMAINS = ("", "ai.onnx")
_HOST_CODE = frozenset({"EPContext", "PythonOp", "PythonOpGrad", "Snpe"})
"""These hold compiled programs, or name files and functions of the machine that runs them."""


def operator_of(node: NodeProto) -> str:
    return node.op_type if node.domain in _OWN_DOMAINS else f"{node.domain}.{node.op_type}"


def name_of(node: NodeProto) -> str:
    """The node's name, or its first output's where it has none."""
    return node.name or next(filter(None, node.output), node.op_type)


def header_of(model: ModelProto) -> ModelProto:
    """A copy of all that the model's nodes depend on, without its graph."""
    return ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)


def function_nodes(model: ModelProto) -> Iterator[NodeProto]:
    """The nodes of the model's own functions. Each function's default attributes count as one more."""
    for function in model.functions:
        yield NodeProto(attribute=function.attribute_proto)
        yield from function.node


def opsets_of(model: ModelProto) -> dict[str, int]:
    """The version of each domain. ONNX's own is the empty one."""
    return {"" if each.domain in _OWN_DOMAINS else each.domain: each.version for each in model.opset_import}


def subgraphs_of(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those of their subgraphs at any depth."""
    for node in nodes:
        yield node
        for graph in subgraphs_of(node):
            yield from all_nodes(graph.node)


def tensors_of(node: NodeProto) -> Iterator[TensorProto]:
    """The tensors among the node's own attributes, and the initializers of its own subgraphs."""
    sparse = [each for graph in subgraphs_of(node) for each in graph.sparse_initializer]
    for attribute in node.attribute:
        if attribute.HasField("t"):
            yield attribute.t
        yield from attribute.tensors
        sparse += (*attribute.sparse_tensors, attribute.sparse_tensor)
    yield from (each for graph in subgraphs_of(node) for each in graph.initializer)
    yield from (part for each in sparse for part in (each.values, each.indices) if part.ByteSize())


def reads_of(node: NodeProto) -> list[str]:
    """Its inputs, and then whatever its subgraphs read from around them, each once."""
    names = list(node.input)
    for graph in subgraphs_of(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(each.values.name for each in graph.sparse_initializer)
        own.update(name for inner in graph.node for name in inner.output)
        read = [*(name for inner in graph.node for name in reads_of(inner)), *(x.name for x in graph.output)]
        names += (name for name in read if name not in own)
    return list(dict.fromkeys(filter(None, names)))


def require_harmless(nodes: Iterable[NodeProto], header: ModelProto) -> None:
    """A job may come from anyone, and must make a worker neither run host code nor read its files."""
    for node in all_nodes([*nodes, *function_nodes(header)]):
        if node.op_type in _HOST_CODE:
            raise BadInput(
                f"the node {node.name!r} is a {node.op_type}, which opfarm does not run: it is code."
            )
        if any(tensor.data_location == TensorProto.EXTERNAL for tensor in tensors_of(node)):
            raise BadInput(f"the node {node.name!r} names a file, and a case may not.")
