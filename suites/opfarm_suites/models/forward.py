"""The one pass through a model that gives each node its real operands and the reference's results."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, numpy_helper

from opfarm_suites.models import stand_in
from opfarm_suites.models.carrying import Value, as_step_operand, carried, holds_floats, parts_of
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.mapping import Mapped, map_node
from opfarm_suites.models.native import NodeReference, NoReference
from opfarm_suites.models.protos import header_of, name_of, operator_of, opsets_of, reads_of
from opfarm_suites.reference.reference import evaluate

_SHAPE_READERS = ("Shape", "Size")
_MOST_SHAPE_ELEMENTS = 4096
"""Arithmetic on constant integers is taken for arithmetic on shapes while its tensors are this small."""


@dataclass
class Evaluated:
    proto: NodeProto
    number: int
    operands: dict[str, Value]
    constants: set[str]
    """The operands that a runtime would have as initializers."""
    fixed: set[str]
    """The operands that no rounding on a device can change."""
    results: dict[str, Value] = field(default_factory=dict)
    """It is empty where the node could not be run."""
    mapped: Mapped | None = None
    computes: bool = True
    unjudged: str = ""
    loss: str = ""

    @property
    def writes(self) -> list[str]:
        return list(filter(None, self.proto.output))


def mapped(node: Evaluated, header: ModelProto) -> Mapped | None:
    arrays = {name: x for name, x in node.operands.items() if isinstance(x, np.ndarray)}
    if len(arrays) < len(node.operands) or operator_of(node.proto) != node.proto.op_type:
        return None
    # A model may well call a tensor `y#0` itself.
    prefix = f"{node.writes[0]}#step"
    return map_node(node.proto, opsets_of(header).get("", 1), arrays, node.fixed, prefix)


class Forward:
    """A value is let go after its last reader, so memory does not grow with a model's depth."""

    def __init__(self, loaded: Loaded, feeds: Mapping[str, Value]) -> None:
        self._graph, self._header = loaded.model.graph, header_of(loaded.model)
        self._outputs = {output.name for output in self._graph.output}
        self._written: dict[str, Value] = {}
        self._values = ChainMap[str, Value](self._written, dict(feeds), loaded.weights)  # type: ignore[arg-type]
        self._feeds = set(feeds)
        self._constants = set(loaded.weights) - self._feeds
        self._settled = set(self._constants)
        """What depends on no input's values."""
        self._unknown: dict[str, str] = {}
        """For each value that could not be found, the node that is the cause."""

    def nodes(self, progress: Callable[[int, int], None]) -> Iterator[Evaluated]:
        """Leaves out the nodes that no output depends on, and those that only hold a constant."""
        live = _live(self._graph)
        readers = Counter(name for _, _, reads in live for name in reads)
        for done, (number, proto, reads) in enumerate(live):
            progress(done, len(live))
            if operator_of(proto) == "Constant" and proto.output[0] not in self._outputs:
                self._written[proto.output[0]] = _constant(proto, self._header)
                self._constants.add(proto.output[0])
                self._settled.add(proto.output[0])
            else:
                yield self._evaluated(number, proto, reads)
            readers.subtract(reads)
            for name in (*reads, *proto.output):
                if not readers[name]:
                    self._written.pop(name, None)

    def _evaluated(self, number: int, proto: NodeProto, reads: list[str]) -> Evaluated:
        operands = {name: self._values[name] for name in reads if name not in self._unknown}
        fixed = {name for name in reads if name in self._settled or name in self._feeds}
        node = Evaluated(proto, number, operands, self._constants.intersection(reads), fixed)
        cause = next((self._unknown[name] for name in reads if name in self._unknown), None)
        if cause:
            node.unjudged = f"Its operands are not known, since the node {cause!r} could not be run."
        elif any(name not in self._written and carried(operands[name]) is None for name in fixed):
            node.unjudged = "No case can hold its empty optional or sequence, or complex numbers."
        else:
            self._run(node)
        if not node.results:
            self._unknown |= dict.fromkeys(node.writes, cause or name_of(proto))
        elif not node.unjudged and (operator_of(proto) in _SHAPE_READERS or self._settled.issuperset(reads)):
            self._settled.update(node.writes)
            if self._outputs.isdisjoint(node.writes) and _is_about_shapes(node):
                node.computes, node.mapped = False, None
                self._constants.update(node.writes)
        self._written |= node.results
        return node

    def _run(self, node: Evaluated) -> None:
        node.mapped = mapped(node, self._header)
        if node.mapped:
            results = _by_steps(node.mapped, node.operands)
        else:
            try:
                results = NodeReference(node.proto, self._header).own(node.operands)
            except NoReference as reason:
                node.unjudged = str(reason)
                results = stand_in.results(node.proto, self._header, node.operands)
        node.results = dict(zip(node.writes, results, strict=True)) if results else {}


def _live(graph: GraphProto) -> list[tuple[int, NodeProto, list[str]]]:
    needed, live = {output.name for output in graph.output}, []
    for number, proto in reversed(list(enumerate(graph.node))):
        if needed.intersection(proto.output):
            needed.update(reads := reads_of(proto))
            live.append((number, proto, reads))
    return live[::-1]


def _constant(proto: NodeProto, header: ModelProto) -> Value:
    if proto.attribute and proto.attribute[0].name == "value":
        return numpy_helper.to_array(proto.attribute[0].t)
    return NodeReference(proto, header).own({})[0]


def _by_steps(found: Mapped, operands: Mapping[str, Value]) -> list[Value]:
    given = {**operands, **found.constants}
    results = evaluate(found.graph, {name: as_step_operand(given[name]) for name in found.graph.inputs})
    return [x.astype(bool) if name in found.booleans else x for name, x in results.items()]


def _is_about_shapes(node: Evaluated) -> bool:
    if operator_of(node.proto) in _SHAPE_READERS:
        return True
    arrays = [part for x in (*node.operands.values(), *node.results.values()) for part in parts_of(x)]
    return all(x.size <= _MOST_SHAPE_ELEMENTS and not holds_floats(x) for x in arrays)
