"""Moves the weights of subgraphs to the top graph, which every subgraph can read.

Inside its node, a weight would be part of each case that holds the node, and of each bundle.
"""

import math
from collections.abc import Iterator
from itertools import count

from onnx import GraphProto, TensorProto

from opfarm_suites.models.protos import all_nodes, operator_of, subgraphs_of

_MOST_KEPT_ELEMENTS = 64
"""Shapes and axes stay where they are, since a runtime infers a subgraph's shapes from them."""


def hoist_weights(top: GraphProto) -> None:
    graphs = [graph for node in all_nodes(top.node) for graph in subgraphs_of(node)]
    numbers = count()
    # The innermost come first, so that a name which an inner graph uses anew is not taken for the outer one.
    for graph in reversed(graphs):
        names = {}
        for name, tensor in _take_weights(graph):
            names[name] = f"{name}#inner{next(numbers)}"
            top.initializer.append(tensor)
            top.initializer[-1].name = names[name]
        for node in all_nodes(graph.node) if names else ():
            node.input[:] = [names.get(name, name) for name in node.input]


def _take_weights(graph: GraphProto) -> Iterator[tuple[str, TensorProto]]:
    """Those that a graph names as an input or an output stay."""
    inner = (each for node in all_nodes(graph.node) for each in subgraphs_of(node))
    named = {value.name for each in (graph, *inner) for value in (*each.input, *each.output)}

    def moves(name: str, tensor: TensorProto) -> bool:
        return name not in named and math.prod(tensor.dims) > _MOST_KEPT_ELEMENTS

    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if moves(tensor.name, tensor):
            yield tensor.name, tensor
            del graph.initializer[position]
    for position, node in reversed(list(enumerate(graph.node))):
        holds_one = operator_of(node) == "Constant" and len(node.attribute) == len(node.output) == 1
        if holds_one and moves(node.output[0], node.attribute[0].t):
            yield node.output[0], node.attribute[0].t
            del graph.node[position]
