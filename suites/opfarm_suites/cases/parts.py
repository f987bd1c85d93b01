"""Cuts cases from a model's case: for one node, for a run of nodes, or for the whole again."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Model, Node, Place
from opfarm_suites.cases.operand import Tensor
from opfarm_suites.graph import Graph, OnnxGraph, Step
from opfarm_suites.tensor import DType, TensorType

T = TypeVar("T")

WHOLE = "whole"


class Cutter:
    """Whatever a part reads from the nodes around it has the reference's own value."""

    def __init__(
        self, model: Model, inputs: Mapping[str, Tensor], outputs: Sequence[str], place: Place
    ) -> None:
        self.model = model
        self._outputs, self._place = tuple(outputs), place
        self._tensors = {**inputs, **model.results}
        self._writers = {name: node for node in model.nodes for name in node.writes}

    @classmethod
    def of(cls, case: Case) -> "Cutter":
        assert case.model is not None
        assert case.place is not None
        return cls(case.model, case.inputs, case.outputs, case.place)

    def whole(self) -> Case:
        return self._case(f"{self._prefix}/{WHOLE}", WHOLE, self._place, self.model.nodes, self._outputs)

    def alone(self, node: Node) -> Case:
        id = f"{self._prefix}/{node.operator}/{node.number}"
        return self._case(id, node.operator, self.place_of(node), self._runnable([node]), node.writes)

    def part(self, nodes: Sequence[Node], outputs: Sequence[str]) -> Case:
        """All other results stay inside it, and are left for a runtime to fuse."""
        id = f"{self._prefix}/nodes/{nodes[0].number}-{nodes[-1].number}"
        return self._case(id, "nodes", self._place, self._runnable(nodes), outputs)

    def place_of(self, node: Node) -> Place:
        operands, results = (", ".join(map(self._type_of, names)) for names in (node.reads, node.writes))
        call = f"{node.operator}({operands}) -> {results}"
        return self._place.model_copy(update={"node": node.name, "number": node.number, "call": call})

    @property
    def _prefix(self) -> str:
        place = self._place
        return f"{place.model}/{place.precision}" if place.precision else place.model

    def _type_of(self, name: str) -> str:
        return str(self.model.foreign.get(name) or self._tensors.get(name) or "?")

    def _runnable(self, nodes: Sequence[Node]) -> list[Node]:
        """Adds the writers of what no tensor can carry. Nodes without any result will not be run."""
        chosen = {node.number: node for node in nodes}
        waiting = [node for node in nodes if any(name in self._tensors for name in node.writes)]
        while waiting:
            for name in waiting.pop().reads:
                writer = self._writers.get(name)
                if name not in self._tensors and writer and writer.number not in chosen:
                    chosen[writer.number] = writer
                    waiting.append(writer)
        return [chosen[number] for number in sorted(chosen)]

    def _case(self, id: str, row: str, place: Place, nodes: Sequence[Node], outputs: Iterable[str]) -> Case:
        model = self.model
        written = [name for node in nodes for name in node.writes]
        results = {name: model.results[name] for name in written if name in model.results}
        outputs = tuple(name for name in outputs if name in results)
        steps = _steps(nodes, outputs)
        tensors = {name: x for node in nodes for name, x in node.constants.items()}
        shapes = {name for node in nodes if not node.computes for name in node.writes}
        on_shapes = (name for node in nodes if node.computes for name in node.reads if name in shapes)
        read = (*outside_reads(nodes), *on_shapes, *outside_operands(steps))
        inputs = {name: x for name in read if (x := tensors.get(name) or self._tensors.get(name))}
        part = {
            "nodes": tuple(nodes),
            "results": results,
            "foreign": _only(model.foreign, (*inputs, *written)),
            "declared": _only(model.declared, (*inputs, *outputs)),
        }
        dtypes = [x.dtype for x in (*map(results.__getitem__, outputs), *inputs.values())]
        return Case(
            id=id,
            operator=row,
            row=row,
            dtype=next((dtype for dtype in dtypes if dtype.is_float), dtypes[0] if dtypes else DType.FLOAT32),
            place=place,
            inputs=inputs,
            steps=steps,
            outputs=outputs,
            model=model.model_copy(update=part),
        )


def unread(name: str, reason: str) -> Case:
    """Stands for a model that could not be read. It is inconclusive, and so keeps a gate from passing."""
    node = Node(number=0, name=name, operator="", proto=b"", reads=(), writes=(), unjudged=reason)
    return Cutter(Model(header=b"", nodes=(node,), results={}), {}, (), Place(model=name)).whole()


def native_graph(case: Case) -> Graph:
    """A model's case in its own nodes, for a device that reads ONNX."""
    model = case.model
    assert model is not None
    inputs = {name: case.inputs[name] for name in outside_reads(model.nodes)}
    tensors = inputs | {name: model.results[name] for name in case.outputs}
    return Graph(
        inputs=tuple(inputs),
        constants=tuple(name for name, tensor in inputs.items() if tensor.constant),
        steps=(),
        outputs=case.outputs,
        types={name: TensorType(dtype=x.dtype, shape=x.shape) for name, x in tensors.items()},
        onnx=OnnxGraph(
            header=model.header,
            nodes=tuple(node.proto for node in model.nodes),
            foreign=_only(model.foreign, tensors),
            declared=model.declared,
        ),
    )


def upstream(outputs: Iterable[str], among: Sequence[Node], given: Collection[str] = ()) -> list[Node]:
    """Those of the nodes that these outputs depend on, in order. What is `given` needs no node."""
    needed, kept = set(outputs), []
    for node in reversed(among):
        if needed.intersection(node.writes):
            needed.update(name for name in node.reads if name not in given)
            kept.append(node)
    return kept[::-1]


def outside_reads(nodes: Sequence[Node]) -> list[str]:
    written = {name for node in nodes for name in node.writes}
    return list(dict.fromkeys(name for node in nodes for name in node.reads if name not in written))


def outside_operands(steps: Sequence[Step]) -> list[str]:
    written = {name for step in steps for name in step.outputs}
    return list(dict.fromkeys(name for step in steps for name in step.operands if name not in written))


def _steps(nodes: Sequence[Node], outputs: Collection[str]) -> tuple[Step, ...]:
    if not all(node.steps for node in nodes if node.computes):
        return ()
    steps = tuple(step for node in nodes for step in node.steps)
    return steps if {name for step in steps for name in step.outputs}.issuperset(outputs) else ()


def _only(table: Mapping[str, T], names: Iterable[str]) -> dict[str, T]:
    return {name: table[name] for name in names if name in table}
