"""A model as cases: one for the whole, and one for each node that computes.

A node gets the real weights and the reference's own activations, so an error does not flow downstream.
An output of the model that is itself an input or a weight is not checked.
"""

from collections.abc import Callable, Mapping

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Model, Node, Place
from opfarm_suites.cases.operand import Tensor
from opfarm_suites.cases.parts import Cutter
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Foreign
from opfarm_suites.models.carrying import Value, carried, measurable
from opfarm_suites.models.forward import Evaluated, Forward
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.precision import Retyping, declared_in
from opfarm_suites.models.protos import header_of, name_of, operator_of, reads_of
from opfarm_suites.tensor import DType


@np.errstate(all="ignore")
def read_model(
    name: str,
    loaded: Loaded,
    feeds: Mapping[str, Value],
    shelf: Shelf,
    *,
    expected: Mapping[str, Value] = {},
    precision: DType | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[Case, ...]:
    """The whole comes first. `expected` are a test folder's outputs, which the whole is then held to."""
    graph, header = loaded.model.graph, header_of(loaded.model)
    evaluated = Forward(loaded, feeds).nodes(progress)
    retyping = Retyping(header, precision) if precision else None
    keeper = _Keeper(shelf, retyping.lost if retyping else {})
    nodes = tuple(map(keeper.keep, retyping.nodes(evaluated) if retyping else evaluated))
    if not nodes:
        raise BadInput(f"{name} computes nothing: each of its outputs is an input or a weight.")

    outputs = list(dict.fromkeys(output.name for output in graph.output))
    stated = {} if precision else {output: expected[output] for output in outputs if output in expected}
    keeper.fill_in(stated, nodes)
    optionals = (each for each in graph.output if each.type.HasField("optional_type"))
    given = (each for each in graph.input if each.name in feeds)
    declared = {each.name: declared_in(each.type, precision) for each in (*given, *optionals)}
    model = Model(
        header=header.SerializeToString(),
        nodes=nodes,
        results=keeper.results,
        foreign=keeper.foreign,
        declared={name: kind.SerializeToString() for name, kind in declared.items() if kind.ByteSize()},
        precision=precision,
    )
    cutter = Cutter(model, keeper.inputs, outputs, Place(model=name, precision=precision))
    whole = cutter.whole()
    arrays = {output: measurable(value) for output, value in stated.items() if output in whole.outputs}
    baseline = {output: Tensor.of(x, shelf) for output, x in arrays.items() if x is not None}
    return whole.but(expected=baseline), *(cutter.alone(node) for node in nodes if node.computes)


class _Keeper:
    """Puts each value on the shelf when it first appears."""

    def __init__(self, shelf: Shelf, lost: Mapping[str, tuple[float, ...]]) -> None:
        self._shelf, self._lost = shelf, lost
        self._seen: set[str] = set()
        self.inputs: dict[str, Tensor] = {}
        self.results: dict[str, Tensor] = {}
        self.foreign: dict[str, Foreign] = {}

    def keep(self, node: Evaluated) -> Node:
        for name, value in node.operands.items():
            if name not in self._seen:
                self._put(self.inputs, name, value, constant=name in node.constants)
        for name, value in node.results.items():
            self._put(self.results, name, value, constant=not node.computes)
        unjudged = node.unjudged
        if node.computes and not unjudged and not any(name in self.results for name in node.writes):
            unjudged = "An empty optional or sequence, a map or a complex result is not measured."
        constants = node.mapped.constants if node.mapped else {}
        return Node(
            number=node.number,
            name=name_of(node.proto),
            operator=operator_of(node.proto),
            proto=node.proto.SerializeToString(),
            reads=tuple(reads_of(node.proto)),
            writes=tuple(node.writes),
            computes=node.computes,
            steps=node.mapped.graph.steps if node.mapped else (),
            constants={name: Tensor.of(np.asarray(x), constant=True) for name, x in constants.items()},
            unjudged=unjudged,
            loss=node.loss,
        )

    def fill_in(self, stated: Mapping[str, Value], nodes: tuple[Node, ...]) -> None:
        """A stated output lets the whole run though some node could not be, if all its inputs can be sent."""
        written = {name for node in nodes for name in node.writes}
        if all(name in written or name in self.inputs for node in nodes for name in node.reads):
            for name in written.intersection(stated).difference(self.results):
                self._put(self.results, name, stated[name], constant=False)

    def _put(self, table: dict[str, Tensor], name: str, value: Value, *, constant: bool) -> None:
        self._seen.add(name)
        if found := carried(value):
            array, foreign = found
            tensor = Tensor.of(array, self._shelf, constant=constant)
            table[name] = (
                tensor.model_copy(update={"lost": self._lost[name]}) if name in self._lost else tensor
            )
            if foreign:
                self.foreign[name] = foreign
