"""Holds the nodes that the rules have written against what an opset has."""

from functools import cache

from onnx import __version__, defs, helper

from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.call import Node


@cache
def ir_version(opset: int) -> int:
    """The oldest that has the opset, since a runtime refuses any that is newer than itself."""
    if opset > defs.onnx_opset_version():
        raise Unsupported(f"onnx {__version__} has no opset {opset}")
    version: int = helper.find_min_ir_version_for([helper.make_opsetid("", opset)])
    return version


def require_in(opset: int, node: Node) -> None:
    """Raises Unsupported if the opset lacks the operator, or an attribute or an input that the node has."""
    if "." in node.operator or node.operator == "SimplifiedLayerNormalization":
        return  # These are ONNX Runtime's own, and it has them in every opset.
    attributes, most_inputs = _signature(node.operator, opset)
    for name in node.attributes:
        if name not in attributes:
            raise Unsupported(f"{node.operator} has no {name} in opset {opset}")
    if len(node.inputs) > most_inputs:
        raise Unsupported(f"{node.operator} has no input {len(node.inputs)} in opset {opset}")


@cache
def _signature(operator: str, opset: int) -> tuple[frozenset[str], int]:
    if not defs.has(operator, opset) or (schema := defs.get_schema(operator, opset)).deprecated:
        raise Unsupported(f"opset {opset} has no {operator}")
    return frozenset(schema.attributes), schema.max_input
