"""Runs nodes in float64, and keeps track of the types that ONNX gives their results.

A node's answer comes from the first of these that knows its operator: the model's own functions, `flow.py`,
our formulas, `onnx.reference`, and the body by which ONNX defines the operator. Bodies and subgraphs come
back here node by node, so the same holds inside them.
"""

import inspect
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, helper, numpy_helper
from onnx.defs import OpSchema

from opfarm_suites.dtypes import Array
from opfarm_suites.models import kinds
from opfarm_suites.models.carrying import Value, each, holds_floats, is_text
from opfarm_suites.models.native import borrowed, casts, contrib, flow, plain, sampling, schemas, windows
from opfarm_suites.models.native.call import ABSENT, Call, Element, Formula, NoReference, Typed, type_of
from opfarm_suites.models.protos import all_nodes, operator_of, opsets_of, require_harmless

_FORMULAS = plain.FORMULAS | casts.FORMULAS | windows.FORMULAS | sampling.FORMULAS | contrib.FORMULAS
_RANDOM = kinds.RANDOM - {"Dropout"}
"""Dropout is random only in training, which its formula sees."""
_MOVING = {"Gather", "Identity", "Reshape", "Shape", "Size", "Slice", "Squeeze", "Transpose", "Unsqueeze"}
"""These compute nothing, so a large table need not be copied into float64 for them."""
_MOST_QUOTED = 200


@dataclass(frozen=True)
class Context:
    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], FunctionProto]
    defining: bool = False
    """As in `Call`."""

    @classmethod
    def of(cls, header: ModelProto) -> "Context":
        return cls(opsets_of(header), {(f.domain, f.name, f.overload): f for f in header.functions})


class Runner:
    """One node. It is looked at only when it runs, so a branch that is not taken may hold anything."""

    def __init__(self, node: NodeProto, context: Context) -> None:
        self._node, self._context, self._operator = node, context, operator_of(node)
        self._domain = "" if self._operator == node.op_type else node.domain
        self._opset = context.opsets.get(self._domain, 1)
        self._function = context.functions.get((node.domain, node.op_type, node.overload))
        self._types: dict[tuple[Element | None, ...], Sequence[Element | None]] = {}

    def run(self, scope: Mapping[str, Typed]) -> list[tuple[str, Typed]]:
        """Gives the name and the result of each output that has a name."""
        try:
            results = self._results([scope[name] if name else ABSENT for name in self._node.input], scope)
            if any(self._node.output[len(results) :]):
                raise NoReference(
                    f"opfarm has a reference only for {len(results)} of {self._operator}'s outputs."
                )
        except NoReference:
            raise
        except Exception as error:  # onnx.reference raises every kind, and so does numpy on a malformed node.
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:_MOST_QUOTED].rstrip('.')}"
            raise NoReference(f"The reference of {self._operator} failed with {cause}.") from error
        return [(name, result) for name, result in zip(self._node.output, results, strict=False) if name]

    def _results(self, operands: list[Typed], scope: Mapping[str, Typed]) -> Sequence[Typed]:
        if self._function:
            return self._local_body({}, *operands)
        if self._operator in _RANDOM:
            raise NoReference(f"{self._operator} draws random numbers, so it has no one right answer.")
        if control := flow.control(self._operator, self._opset):
            bodies = {name: partial(body, scope) for name, body in self._subgraphs.items()}
            return control(*operands, **self._attributes | bodies)
        if self._formula:
            return self._computed(self._formula, operands)
        if self._schema and (
            definition := schemas.definition(self._schema, self._whole, self._opset, operands)
        ):
            return Body.called(definition, self._whole, replace(self._context, defining=True))({}, *operands)
        raise NoReference(f"opfarm has no reference for the operator {self._operator}.")

    def _computed(self, formula: Formula, operands: list[Typed]) -> list[Typed]:
        given = tuple(operand.element for operand in operands)
        if given not in self._types:
            self._types[given] = schemas.result_types(self._schema, self._whole, self._context.opsets, given)
        types, keywords = self._types[given], dict(self._attributes)
        if "call" in self._keywords:
            keywords["call"] = Call(self._opset, given, self._node.output, self._context.defining)
        found = formula(*(x.value if self._operator in _MOVING else x.wide for x in operands), **keywords)
        results = found if isinstance(found, tuple) else (found,)
        first_float = next((x for x in given if x is not None and holds_floats(np.empty(0, x))), None)
        return [_typed(result, element, first_float) for result, element in zip(results, types, strict=False)]

    @cached_property
    def _schema(self) -> OpSchema | None:
        return schemas.schema_of(self._node.op_type, self._domain, self._opset)

    @cached_property
    def _whole(self) -> NodeProto:
        """The node with the defaults of its own opset. Making a tensor of an attribute must read no file."""
        require_harmless([self._node], ModelProto())
        return schemas.with_defaults(self._node, self._domain, self._schema)

    @cached_property
    def _attributes(self) -> dict[str, Any]:
        return {attribute.name: _value_of(attribute) for attribute in self._whole.attribute}

    @cached_property
    def _formula(self) -> Formula | None:
        before, old = plain.OLD_FORMULAS.get(self._operator, (0, None))
        formula = old if self._opset < before else _FORMULAS.get(self._operator)
        if formula is None:
            return borrowed.formula(self._whole, self._opset) if self._schema else None
        known = self._schema.attributes if self._schema else inspect.signature(formula).parameters
        if unknown := sorted(self._attributes.keys() - known.keys()):
            raise NoReference(
                f"opfarm has no reference for {self._operator} with the attribute {unknown[0]}."
            )
        return formula

    @cached_property
    def _keywords(self) -> set[str]:
        assert self._formula
        return set(inspect.signature(self._formula).parameters)

    @cached_property
    def _local_body(self) -> "Body":
        assert self._function
        return Body.called(self._function, self._node, self._context)

    @cached_property
    def _subgraphs(self) -> dict[str, "Body"]:
        return {x.name: Body.nested(x.g, self._context) for x in self._whole.attribute if x.HasField("g")}


@dataclass(frozen=True)
class Body:
    """The nodes of a subgraph or of a function."""

    inputs: Sequence[str]
    runners: Sequence[Runner]
    outputs: Sequence[str]
    constants: Mapping[str, Typed]

    @classmethod
    def nested(cls, graph: GraphProto, context: Context) -> "Body":
        constants = {x.name: Typed.of(numpy_helper.to_array(x)) for x in graph.initializer}
        runners = [Runner(node, context) for node in graph.node]
        return cls([x.name for x in graph.input], runners, [x.name for x in graph.output], constants)

    @classmethod
    def called(cls, function: FunctionProto, caller: NodeProto, context: Context) -> "Body":
        """The function's nodes, with the caller's attributes in the place of the references to them."""
        given = {attribute.name: attribute for attribute in (*function.attribute_proto, *caller.attribute)}
        nodes = GraphProto(node=function.node).node
        for node in list(all_nodes(nodes)):
            for attribute in [x for x in node.attribute if x.ref_attr_name]:
                name = attribute.name
                if attribute.ref_attr_name in given:
                    attribute.CopyFrom(given[attribute.ref_attr_name])
                    attribute.name = name
                else:
                    node.attribute.remove(attribute)
        opsets = {**context.opsets, **opsets_of(ModelProto(opset_import=function.opset_import))}
        runners = [Runner(node, replace(context, opsets=opsets)) for node in nodes]
        return cls(function.input, runners, function.output, dict.fromkeys(function.input, ABSENT))

    def __call__(self, outer: Mapping[str, Typed], *operands: Typed) -> list[Typed]:
        own = {**self.constants, **dict(zip(self.inputs, operands, strict=False))}
        scope = ChainMap(own, outer)  # type: ignore[arg-type]  # Only the first mapping is written to.
        for runner in self.runners:
            own.update(runner.run(scope))
        return [scope.get(name, ABSENT) for name in self.outputs]


def _value_of(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def _typed(result: Value, element: Element | None, first_float: Element | None) -> Typed:
    """Where ONNX states no type, a result in float64 stands for one of the first float operand's type."""

    def settled(part: Array) -> Array:
        part = np.asarray(part)
        if is_text(part):
            return part.astype(object)
        return (
            part
            if element is None or holds_floats(np.empty(0, element))
            else part.astype(element, copy=False)
        )

    result = each(settled, result)
    if element is None:
        element = type_of(result)
        if element is not None and first_float is not None and element == np.float64:
            element = first_float
    return Typed(result, element)
