"""What ONNX's schemas say of a node: its defaults, the types of its results, and its defining body."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import FunctionProto, NodeProto, TypeProto, defs, helper, shape_inference
from onnx.defs import OpSchema

from opfarm_suites.models.native.call import Element, Typed


def schema_of(name: str, domain: str, opset: int) -> OpSchema | None:
    try:
        return defs.get_schema(name, opset, domain)
    except defs.SchemaError:
        return None


def with_defaults(node: NodeProto, domain: str, schema: OpSchema | None) -> NodeProto:
    whole = NodeProto(op_type=node.op_type, domain=domain, input=node.input, output=node.output)
    stated = schema.attributes.values() if schema else ()
    attributes = [*(x.default_value for x in stated if x.default_value.name), *node.attribute]
    whole.attribute.extend({x.name: x for x in attributes if x.name != "consumed_inputs"}.values())
    return whole


def result_types(
    schema: OpSchema | None, node: NodeProto, opsets: Mapping[str, int], operands: Sequence[Element | None]
) -> list[Element | None]:
    """Gives None for a result of which ONNX cannot tell the type from those of the operands' elements."""
    found: Mapping[str, TypeProto] = {}
    if schema and schema.has_type_and_shape_inference_function and operands:
        types = {name: _tensor_type(x) for name, x in zip(node.input, operands, strict=True) if name}
        imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
        try:
            found = shape_inference.infer_node_outputs(schema, node, types, opset_imports=imports)
        except Exception:  # It takes no sequence for a tensor, and has three kinds of error to say so.
            found = {}
    numbers = [found[name].tensor_type.elem_type if name in found else 0 for name in node.output]
    return [helper.tensor_dtype_to_np_dtype(number) if number else None for number in numbers]


def definition(
    schema: OpSchema, node: NodeProto, opset: int, operands: Sequence[Typed]
) -> FunctionProto | None:
    """The function by which ONNX defines the operator, if it has one."""
    if versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        body = schema.get_function_with_opset_version(_nearest(versions, opset))  # type: ignore[attr-defined]
    elif versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        types = [_tensor_type(x.element, np.shape(x.value)).SerializeToString() for x in operands]  # type: ignore[arg-type]
        build = schema.get_context_dependent_function_with_opset_version  # type: ignore[attr-defined]
        body = build(_nearest(versions, opset), node.SerializeToString(), types)
    else:
        return None
    return FunctionProto.FromString(body) if body else None


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _tensor_type(element: Element | None, shape: Sequence[int] | None = None) -> TypeProto:
    if element is None:
        return TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(element), shape)
