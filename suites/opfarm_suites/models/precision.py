"""`--precision`: a float32 model in a narrower type, whose right answers stay those of the float32 model.

Nothing is clamped, as converters do, since the question is where the type does not suffice.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, defs, helper, numpy_helper

from opfarm_suites.cases.case import Case
from opfarm_suites.dtypes import Array, DType
from opfarm_suites.models.carrying import Value, each, parts_of
from opfarm_suites.models.forward import Evaluated, mapped
from opfarm_suites.models.protos import all_nodes, name_of, opsets_of, subgraphs_of
from opfarm_suites.reference.lost_numbers import lost_in, rounding_of

_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_FLOAT_BY_DEFAULT = {"RandomNormal": "dtype", "RandomUniform": "dtype"}


def declared_in(kind: TypeProto, precision: DType | None) -> TypeProto:
    kind = deepcopy(kind)
    tensor = (kind.sequence_type.elem_type if kind.HasField("sequence_type") else kind).tensor_type
    if precision and tensor.elem_type == TensorProto.FLOAT:
        tensor.elem_type = helper.np_dtype_to_tensor_dtype(precision.numpy)
    return kind


def not_allowed(whole: Case) -> Iterator[str]:
    """A note on the operators that are tried in a type which the model's opset does not allow them."""
    if not (model := whole.model) or not (dtype := model.precision):
        return
    opset = opsets_of(ModelProto.FromString(model.header)).get("", 1)
    narrow = {name for name, x in (whole.inputs | model.results).items() if x.dtype is dtype}
    tried = {node.operator for node in model.nodes if narrow.intersection((*node.reads, *node.writes))}
    schemas = (defs.get_schema(name, opset) for name in sorted(tried) if defs.has(name, opset))
    names = [
        schema.name
        for schema in schemas
        if not any(f"tensor({dtype})" in formal.types for formal in (*schema.inputs, *schema.outputs))
    ]
    if names:
        yield (
            f"opset {opset} has no {dtype} for {', '.join(names)}. "
            "Those nodes are unsupported on onnxruntime and ort-web, and other backends may run them."
        )


class Retyping:
    def __init__(self, header: ModelProto, dtype: DType) -> None:
        self._header, self._dtype = header, dtype
        self._element = helper.np_dtype_to_tensor_dtype(dtype.numpy)
        self._numbers = count()
        self._computed: set[str] = set()
        self.lost: dict[str, tuple[float, ...]] = {}
        """For each tensor that the type cannot hold, as `Tensor.lost` has it."""

    def nodes(self, evaluated: Iterable[Evaluated]) -> Iterator[Evaluated]:
        for node in evaluated:
            for one in self._retyped(node):
                one.number = next(self._numbers)
                one.mapped = mapped(one, self._header) if one.computes and one.results else None
                yield one

    def _retyped(self, node: Evaluated) -> Iterator[Evaluated]:
        """What ONNX allows only in float32 stays so, under another name and between casts."""
        proto, opaque = deepcopy(node.proto), self._is_opaque(node.proto)
        values = node.operands | node.results
        singles = {name for name, value in values.items() if _is_single(value)}
        wide = singles if opaque else singles & self._only_single(proto)
        names = {name: f"{name}#float32#{node.number}" for name in wide}
        for inner in all_nodes([proto]):
            inner.input[:] = [names.get(name, name) for name in inner.input]
        proto.name = name_of(proto)
        proto.output[:] = [names.get(name, name) for name in proto.output]
        if singles.intersection(node.results) - wide:
            self._retype_attributes(proto)

        narrow = {name: self._narrow(name, value) for name, value in values.items()}
        held = {names.get(name, name): values[name] if name in wide else narrow[name] for name in values}
        for name in (name for name in node.operands if name in wide and name not in node.constants):
            yield self._cast(proto, TensorProto.FLOAT, {name: narrow[name]}, {names[name]: values[name]})
        unjudged = f"It holds a graph of its own, which stays in float32 and is not tried in {self._dtype}."
        yield replace(
            node,
            proto=proto,
            operands={names.get(name, name): held[names.get(name, name)] for name in node.operands},
            results={names.get(name, name): held[names.get(name, name)] for name in node.results},
            constants={names.get(name, name) for name in node.constants},
            fixed={names.get(name, name) for name in node.fixed},
            unjudged=node.unjudged or (unjudged if opaque and singles else ""),
            loss=self._loss({name: values[name] for name in values if name not in wide}, node),
        )
        for name in (name for name in node.results if name in wide):
            cast = self._cast(proto, self._element, {names[name]: values[name]}, {name: narrow[name]})
            yield replace(cast, loss=self._loss({name: values[name]}, node))
        self._computed.update(node.results)

    def _narrow(self, name: str, value: Value) -> Value:
        if not _is_single(value):
            return value
        if lost := [number for part in parts_of(value) for number in lost_in(part, self._dtype)]:
            self.lost[name] = tuple(lost[:2])
        return each(self._dtype.rounded, value)

    def _loss(self, values: dict[str, Value], node: Evaluated) -> str:
        """Only the first node to meet a lost number is blamed for it."""
        for name, value in values.items():
            numbers, written = self.lost.get(name, ()), name in node.results
            overflow = next((number for number in numbers if abs(number) > 1), None)
            if overflow and name in self._computed:
                return ""
            if name in self._computed or not numbers:
                continue
            subject = "Its result" if written else f"Its operand {name!r}"
            if overflow:
                return f"It overflows. {subject} holds {rounding_of(overflow, self._dtype)}."
            # Among other weights a tiny one does no harm, but an epsilon or a scale is there for a reason.
            if all(self._vanishes(part) and (written or part.size == 1) for part in parts_of(value)):
                return f"It underflows. {subject} is {rounding_of(numbers[0], self._dtype)}."
        return ""

    def _vanishes(self, array: Array) -> bool:
        return not self._dtype.rounded(array).any()

    def _is_opaque(self, proto: NodeProto) -> bool:
        functions = {(function.domain, function.name) for function in self._header.functions}
        return any(True for _ in subgraphs_of(proto)) or (proto.domain, proto.op_type) in functions

    def _only_single(self, proto: NodeProto) -> set[str]:
        """The inputs and outputs that the operator's schema allows in no 16-bit type.

        Most operators gained bfloat16 only in opset 13 or 22. Kept in float32, they would seem safe untried.
        """
        try:
            schema = defs.get_schema(
                proto.op_type, opsets_of(self._header).get(proto.domain, 1), proto.domain
            )
        except defs.SchemaError:
            return set()
        formals = (*_paired(proto.input, schema.inputs), *_paired(proto.output, schema.outputs))
        return {name for name, formal in formals if not any("float16)" in t for t in formal.types)}

    def _retype_attributes(self, proto: NodeProto) -> None:
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in proto.attribute}
        changed = {name: self._element for name in _TYPE_ATTRIBUTES if given.get(name) == TensorProto.FLOAT}
        if proto.op_type in _FLOAT_BY_DEFAULT:
            changed[_FLOAT_BY_DEFAULT[proto.op_type]] = self._element
        if proto.op_type in ("Constant", "ConstantOfShape"):
            value = numpy_helper.to_array(given["value"]) if "value" in given else np.zeros(1)
            changed["value"] = numpy_helper.from_array(self._dtype.rounded(value))
        kept = [attribute for attribute in proto.attribute if attribute.name not in changed]
        del proto.attribute[:]
        proto.attribute.extend([*kept, *(helper.make_attribute(*pair) for pair in changed.items())])

    def _cast(self, of: NodeProto, to: int, operand: dict[str, Value], result: dict[str, Value]) -> Evaluated:
        (name,) = operand if to == TensorProto.FLOAT else result
        proto = helper.make_node("Cast", list(operand), list(result), f"{of.name} (cast of {name})", to=to)
        return Evaluated(proto, 0, operand, set(), set(), result)


def _is_single(value: Value) -> bool:
    return any(part.dtype == np.float32 for part in parts_of(value))


def _paired(
    names: Sequence[str], formals: Sequence[defs.OpSchema.FormalParameter]
) -> Iterator[tuple[str, defs.OpSchema.FormalParameter]]:
    """The last formal parameter may be variadic."""
    return ((name, formals[min(position, len(formals) - 1)]) for position, name in enumerate(names))
