"""Turns a graph and its inputs into an ONNX model and what to feed it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
from onnx import AttributeProto, ModelProto, ValueInfoProto, helper

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4, format_of, numpy_type
from opfarm_suites.graph import Graph, Step
from opfarm_suites.models.building import build
from opfarm_suites.models.carrying import TEXT, Value, measurable
from opfarm_suites.tensor import Array, DType, Shape
from opfarm_worker.backend import Unsupported
from opfarm_worker.packing import packed
from opfarm_worker.translation.onnx import opsets, rules, schemas
from opfarm_worker.translation.onnx.call import Attribute, Draft, OnnxCall, Rule
from opfarm_worker.walker import WEBNN_TYPES, Rulebook, Walk, rules_in

_MOST_BYTES = 2 * 10**9

RULES: Mapping[str, Rule] = rules_in(rules)
RULEBOOK = Rulebook(
    "opfarm's translation to ONNX", RULES, (*WEBNN_TYPES, DType.BFLOAT16, *FLOATS_8, *INTEGERS_4)
)
_element_type = cache(helper.np_dtype_to_tensor_dtype)


@dataclass(slots=True)
class Model:
    serialized: bytes
    feeds: Mapping[str, Value]
    outputs: Mapping[str, str]
    """The ONNX name of each of the graph's outputs."""
    graph: Graph
    decomposed: tuple[str, ...] = ()
    outside: Mapping[str, Array] = field(default_factory=dict)
    """The values of the initializers that `serialized` only names."""

    @property
    def alone(self) -> bool:
        """Whether its provider must run it with no help from the CPU.

        Several nodes of a model run as its users run them: every provider leaves shapes to the CPU.
        """
        return self.graph.onnx is None or len(self.graph.onnx.nodes) == 1

    def exchanged_types(self) -> set[str]:
        """The names of the element types of the inputs and outputs."""
        if (onnx := self.graph.onnx) is None:
            fed = {np.asarray(value).dtype.name for value in self.feeds.values()}
            return fed | {self.graph.types[name].dtype.value for name in self.outputs}
        return {
            onnx.foreign[name].element if name in onnx.foreign else self.graph.types[name].dtype.value
            for name in (*self.feeds, *self.outputs)
        }

    def exchanges_sequences(self) -> bool:
        foreign = self.graph.onnx.foreign if self.graph.onnx else {}
        return any(foreign[name].sequence for name in foreign.keys() & {*self.feeds, *self.outputs})

    def needs_ort_values(self) -> bool:
        """Whether a type that numpy lacks goes in or out, which the runtime's Python takes only as bits."""
        types = self.exchanged_types()
        if all(hasattr(np, name) for name in types - {TEXT}):
            return False
        if TEXT in types or self.exchanges_sequences():
            raise Unsupported(
                "opfarm cannot pass ONNX Runtime strings or sequences beside a type that numpy lacks"
            )
        for name in sorted(types - {"bool", *INTEGERS_4}):
            if format_of(numpy_type(name)).width < 8:
                raise Unsupported(f"opfarm cannot pass ONNX Runtime {name} as an input or an output")
        return True

    def finish(self, results: Mapping[str, Array]) -> dict[str, Array]:
        """From the model's results to the graph's outputs."""
        if onnx := self.graph.onnx:
            arrays = {name: measurable(results[name], onnx.foreign.get(name)) for name in self.outputs}
            return {name: array for name, array in arrays.items() if array is not None}
        return {
            output: _as_webnn(results[name], self.graph.types[output].dtype)
            for output, name in self.outputs.items()
        }


def translate(
    graph: Graph, inputs: Mapping[str, Array], opset: int = opsets.DEFAULT, *, weights_outside: bool = False
) -> Model:
    """Raises Unsupported for what the opset cannot say. Types without a kernel are left to the runtime.

    A model's own nodes keep their own opset. `weights_outside` is for those, as `build` has it.
    """
    if graph.onnx:
        if not weights_outside and sum(x.nbytes for x in inputs.values()) > _MOST_BYTES:
            raise Unsupported("its weights are over the 2 GB that one ONNX file holds")
        built = build(graph, inputs, weights_outside=weights_outside)
        names = {name: name for name in graph.outputs}
        return Model(built.model.SerializeToString(), built.feeds, names, graph, outside=built.outside)
    walk = Walk(graph, RULEBOOK)
    draft = Draft(walk.types, inputs, _initializers(graph, walk.steps), opset)

    def apply(rule: Rule, step: Step) -> list[str]:
        names = rule(OnnxCall(step, draft))
        return [names] if isinstance(names, str) else names

    walk.visit(draft.names, apply)
    for node in draft.nodes:
        schemas.require_in(opset, node)
    outputs = {output: draft.names[output] for output in graph.outputs}
    decomposed = tuple(dict.fromkeys((*walk.decomposed, *draft.written_out)))
    return Model(_serialized(draft, graph.outputs), draft.feeds, outputs, graph, decomposed)


def _initializers(graph: Graph, steps: Iterable[Step]) -> frozenset[str]:
    """A step on constants alone would be folded on the CPU, so its first operand is fed instead."""
    constants = set(graph.constants)
    for step in steps:
        if constants.issuperset(step.operands):
            constants.remove(step.inputs[0])
    return frozenset(constants)


def _as_webnn(result: Array, dtype: DType) -> Array:
    if result.dtype == bool:
        return result.view(np.uint8)
    if result.dtype == np.int64 and dtype is DType.INT32:
        # An index that does not fit must not wrap around into a right one.
        narrow = result.astype(np.int32)
        return narrow if np.array_equal(narrow, result) else result
    return result


def _serialized(draft: Draft, outputs: Iterable[str]) -> bytes:
    """Fills the messages in place: `onnx.helper` would build and copy each one."""
    model = ModelProto(ir_version=schemas.ir_version(draft.opset))
    model.opset_import.add(version=draft.opset)
    graph = model.graph
    graph.name = "case"
    for node in draft.nodes:
        domain, _, operator = node.operator.rpartition(".")
        if domain and all(each.domain != domain for each in model.opset_import):
            model.opset_import.add(domain=domain, version=1)
        attributes = graph.node.add(
            op_type=operator, domain=domain or None, input=node.inputs, output=node.outputs
        ).attribute
        for name, value in node.attributes.items():
            _fill(attributes.add(name=name), value)
    for name, array in draft.initializers.items():
        data_type, data = _element_type(array.dtype), packed(array).tobytes()
        graph.initializer.add(name=name, dims=array.shape, data_type=data_type, raw_data=data)
    for name, array in draft.feeds.items():
        graph.input.append(_declared(name, array.dtype, array.shape))
    # Outputs state no shape, so that a wrong one comes back to be reported.
    for output in outputs:
        graph.output.append(_declared(draft.names[output], draft.dtype(output), None))
    serialized: bytes = model.SerializeToString()
    return serialized


@lru_cache(1024)
def _declared(name: str, dtype: np.dtype, shape: Shape | None) -> ValueInfoProto:
    """Many cases have the same ones, and copying a message is quicker than filling it."""
    declared = ValueInfoProto(name=name)
    tensor = declared.type.tensor_type
    tensor.elem_type = _element_type(dtype)
    if shape is not None:
        tensor.shape.SetInParent()
        for size in shape:
            tensor.shape.dim.add(dim_value=size)
    return declared


def _fill(attribute: AttributeProto, value: Attribute) -> None:
    match value:
        case np.dtype():
            attribute.type, attribute.i = AttributeProto.INT, _element_type(value)
        case int():
            attribute.type, attribute.i = AttributeProto.INT, int(value)
        case float():
            attribute.type, attribute.f = AttributeProto.FLOAT, value
        case str():
            attribute.type, attribute.s = AttributeProto.STRING, value.encode()
        case [str(), *_]:
            attribute.type = AttributeProto.STRINGS
            attribute.strings.extend(str(item).encode() for item in value)
        case _:
            attribute.type = AttributeProto.INTS
            attribute.ints.extend(map(int, value))
