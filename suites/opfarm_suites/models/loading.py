"""Reads a model's file, and refuses one that cannot be run."""

import heapq
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto

from opfarm_suites.errors import BadInput, shown
from opfarm_suites.models import limits, weights
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.hoisting import hoist_weights
from opfarm_suites.models.protos import (
    all_nodes,
    function_nodes,
    header_of,
    name_of,
    reads_of,
    require_harmless,
    tensors_of,
)
from opfarm_suites.models.recognising import refuse_mistakes

_EXPORT_AGAIN = "Export the model again."


@dataclass(frozen=True)
class Loaded:
    model: ModelProto
    """Its nodes are in topological order, it names no other file, and its top graph has no initializer."""
    weights: Mapping[str, Value]
    """Those initializers. One that is also among the graph's inputs is that input's default."""


def load_model(path: Path) -> Loaded:
    refuse_mistakes(path)
    try:
        return _load(path)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _load(path: Path) -> Loaded:
    model = _parsed(path)
    graph = model.graph
    nodes = list(all_nodes([*graph.node, *(node for each in model.functions for node in each.node)]))
    _require_text(graph, nodes)
    if (count := max(len(nodes), _nodes_run(model))) > limits.MAX_NODES:
        raise BadInput(f"{count:,} nodes is over the limit of {limits.MAX_NODES:,} in a model.")
    hoist_weights(graph)
    holders = [*graph.node, *function_nodes(model)]
    inner = [tensor for node in all_nodes(holders) for tensor in tensors_of(node)]
    weights.require_room(graph, inner)
    weights.inline(inner, path)
    require_harmless(graph.node, model)
    arrays = weights.Weights(graph, path)
    ordered = _in_order(graph, {*arrays, *(each.name for each in graph.input)})
    # A message frees no memory until all of it goes, so the parts that stay are copied to a new one.
    kept = header_of(model)
    kept.graph.node.extend(ordered)
    for field in ("input", "output", "value_info"):
        getattr(kept.graph, field).extend(getattr(graph, field))
    return Loaded(kept, arrays)


def _parsed(path: Path) -> ModelProto:
    if not (size := path.stat().st_size):
        raise BadInput("is empty. Download or export it again.")
    limits.require_bytes(size, limits.MAX_MESSAGE_BYTES, "an .onnx file without its external data")
    try:
        model: ModelProto = ModelProto.FromString(path.read_bytes())
    except (DecodeError, UnicodeDecodeError):
        model = ModelProto()
    # The opsets follow the graph, so a file that lost only its last bytes may still parse.
    if not model.HasField("graph") or not model.opset_import:
        raise BadInput(
            f"is truncated, damaged or not an ONNX model: its {size:,} bytes do not hold a whole one. "
            "Download or export it again."
        )
    if not model.graph.output:
        raise BadInput(f"its graph has no outputs, so there is nothing to check. {_EXPORT_AGAIN}")
    if not model.graph.node:
        raise BadInput(f"its graph has no nodes, so there is nothing to check. {_EXPORT_AGAIN}")
    return model


def _require_text(graph: GraphProto, nodes: Sequence[NodeProto]) -> None:
    """protobuf gives bytes for a name that is not UTF-8."""
    names: list[object] = [each.name for each in (*graph.input, *graph.output, *graph.initializer)]
    names += (
        name for node in nodes for name in (node.name, node.op_type, node.domain, *node.input, *node.output)
    )
    for name in names:
        if not isinstance(name, str):
            raise BadInput(f"is damaged: the name {shown(name)} is not UTF-8. {_EXPORT_AGAIN}")


def _nodes_run(model: ModelProto) -> int:
    """How many nodes the graph has once each call of the model's own functions stands for their nodes."""
    bodies = {(each.domain, each.name): list(all_nodes(each.node)) for each in model.functions}
    calls = {
        key: {(node.domain, node.op_type) for node in body} & bodies.keys() for key, body in bodies.items()
    }
    counts: dict[tuple[str, str], int] = {}

    def count(nodes: Iterable[NodeProto]) -> int:
        return sum(counts.get((node.domain, node.op_type), 1) for node in nodes)

    try:
        for key in TopologicalSorter(calls).static_order():
            counts[key] = count(bodies[key])
    except CycleError as error:
        raise BadInput(f"its function {shown(error.args[1][0][1])} calls itself. {_EXPORT_AGAIN}") from None
    return count(all_nodes(model.graph.node))


def _in_order(graph: GraphProto, given: Container[str]) -> list[NodeProto]:
    """The nodes, each after those that it reads. Where the file's order will do, it is kept."""
    nodes = list(graph.node)
    writers = _writers(nodes, given)
    for output in graph.output:
        if output.name not in writers and output.name not in given:
            raise BadInput(f"no node writes the output {shown(output.name)}. {_EXPORT_AGAIN}")
    awaited: list[set[int]] = []
    readers: list[list[int]] = [[] for _ in nodes]
    for number, node in enumerate(nodes):
        reads = [name for name in reads_of(node) if name not in given]
        if lacking := [name for name in reads if name not in writers]:
            raise BadInput(
                f"the node {_named(node)} reads {shown(lacking[0])}, "
                f"which is no input, no weight and no node's output. {_EXPORT_AGAIN}"
            )
        awaited.append({writers[name] for name in reads})
        for writer in awaited[number]:
            readers[writer].append(number)
    ready, ordered = [number for number, each in enumerate(awaited) if not each], []
    while ready:
        ordered.append(nodes[number := heapq.heappop(ready)])
        for reader in readers[number]:
            awaited[reader].remove(number)
            if not awaited[reader]:
                heapq.heappush(ready, reader)
    if len(ordered) < len(nodes):
        stuck = _named(nodes[_on_a_cycle(awaited)])
        raise BadInput(f"its graph has a cycle: the node {stuck} depends on its own output. {_EXPORT_AGAIN}")
    return ordered


def _writers(nodes: Sequence[NodeProto], given: Container[str]) -> dict[str, int]:
    writers: dict[str, int] = {}
    for number, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in writers or name in given:
                raise BadInput(
                    f"the node {_named(node)} writes {shown(name)}, which is taken. {_EXPORT_AGAIN}"
                )
            writers[name] = number
    return writers


def _on_a_cycle(awaited: Sequence[set[int]]) -> int:
    number, seen = next(number for number, each in enumerate(awaited) if each), set()
    while number not in seen:
        seen.add(number)
        number = min(awaited[number])
    return number


def _named(node: NodeProto) -> str:
    return shown(name_of(node))
