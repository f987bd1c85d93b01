"""Restates a node of ONNX in opfarm's operators, so that it runs on every backend.

The steps also become the node's reference. So a rule declines wherever they would not mean exactly what
ONNX's specification says, and wherever that can be read in two ways.
"""

from collections.abc import Container, Mapping

from onnx import IR_VERSION, NodeProto, checker, defs

from opfarm_suites.errors import BadInput
from opfarm_suites.models.mapping import (
    attention,
    conversion,
    elementwise,
    indexing,
    matrix,
    movement,
    normalization,
    recurrent,
    reduction,
    resampling,
    windows,
)
from opfarm_suites.models.mapping.mapper import Mapped, Mapper, Rule, Unmappable, require
from opfarm_suites.models.protos import operator_of
from opfarm_suites.tensor import Array

__all__ = ["RULES", "Mapped", "map_node"]

RULES: Mapping[str, Rule] = {
    **attention.RULES,
    **conversion.RULES,
    **elementwise.RULES,
    **indexing.RULES,
    **matrix.RULES,
    **movement.RULES,
    **normalization.RULES,
    **recurrent.RULES,
    **reduction.RULES,
    **resampling.RULES,
    **windows.RULES,
}
_OLDEST_OPSET, _NEWEST_OPSET = 7, 29
"""The rules were written against every version of an operator that holds in one of these opsets."""
_CONTRIBUTED = ("SimplifiedLayerNormalization", "com.microsoft.MatMulNBits")
"""These are ONNX Runtime's own operators."""
_MALFORMED = (checker.ValidationError, defs.SchemaError, ValueError, IndexError, ZeroDivisionError)
"""What comes of a node whose attributes and shapes do not fit together."""


def map_node(
    node: NodeProto, opset: int, operands: Mapping[str, Array], fixed: Container[str], prefix: str
) -> Mapped | None:
    """The node's steps for these very shapes, or None.

    Only the values of `fixed` operands may be baked in. Those of the others can only make a rule decline, as
    a tie does for ArgMax. The names of inner tensors and new constants start with `prefix`.
    """
    if (rule := RULES.get(operator_of(node))) is None:
        return None
    try:
        mapper = Mapper(node, _checked_schema(node, opset), operands, fixed, prefix)
        return mapper.finish(rule(mapper))
    except (Unmappable, BadInput, *_MALFORMED):
        return None


def _checked_schema(node: NodeProto, opset: int) -> defs.OpSchema:
    if operator_of(node) in _CONTRIBUTED:
        # onnx has no schemas for these, so their rules read inputs by position, and state the defaults.
        return defs.OpSchema(node.op_type, node.domain, 1)
    schema = defs.get_schema(node.op_type, max(opset, _OLDEST_OPSET))
    require(schema.since_version <= min(opset, _NEWEST_OPSET))
    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = IR_VERSION, {"": opset}
    # The checker knows ONNX's own domain only by its empty name.
    plain = NodeProto(op_type=node.op_type, input=node.input, output=node.output, attribute=node.attribute)
    checker.check_node(plain, context)
    return schema
