"""The parts of a case with several steps or nodes. Each reads the right values of whatever came before it."""

from collections.abc import Iterator

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.model import Model, Node, Place
from opfarm_suites.cases.parts import Cutter
from opfarm_suites.files.assembly import tested_dtype
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import evaluate

_MOST_BYTES = 2**28
"""Of all that an ordinary graph's steps give, since each is kept as a literal."""
_MOST_PART_BYTES = 2**24


def can_cut(case: Case) -> bool:
    if case.place:
        return case.place.node is None
    if len(case.steps) == 1 or case.exact or case.expected:
        return False
    types = resolve(case).types
    return sum(types[name].nbytes for step in case.steps for name in step.outputs) <= _MOST_BYTES


class Cuts:
    """An ordinary graph is cut as if it were a model with a node for each step."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.whole = case if case.model else _as_model(case)

    def singles(self) -> Iterator[Case | None]:
        cutter = Cutter.of(self.whole)
        return (self.runnable(cutter.alone(node)) for node in cutter.model.nodes if node.computes)

    def runnable(self, part: Case) -> Case | None:
        """A part of `whole`, as a case of the kind that was given. None if it cannot be sent or judged."""
        case = self._case
        if case.model:
            return part if part.outputs else None
        if sum(x.nbytes for name, x in part.inputs.items() if name not in case.inputs) > _MOST_PART_BYTES:
            return None
        names = {"operator": part.operator, "row": part.operator} if len(part.steps) == 1 else {}
        dtype = tested_dtype(part.inputs, part.steps)
        return case.but(inputs=part.inputs, steps=part.steps, outputs=part.outputs, dtype=dtype, **names)


def _as_model(case: Case) -> Case:
    made = tuple(name for step in case.steps for name in step.outputs)
    values = evaluate(resolve(case).model_copy(update={"outputs": made}), case.make_inputs())
    nodes = (
        Node(
            number=number,
            name=step.outputs[0],
            operator=step.operator,
            proto=b"",
            reads=step.operands,
            writes=step.outputs,
            steps=(step,),
        )
        for number, step in enumerate(case.steps)
    )
    model = Model(header=b"", nodes=tuple(nodes), results={name: Tensor.of(x) for name, x in values.items()})
    return case.but(model=model, place=Place(model=case.id))
