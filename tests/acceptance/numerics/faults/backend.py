"""The numpy backend, run a step at a time so that a fault can stand in for one of its kernels."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from opfarm_suites.graph import Graph, Step
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker.backends.numpy import BACKEND
from tests.acceptance.numerics.judging import open_session

SOUND = open_session(BACKEND)


@dataclass(frozen=True)
class Fault:
    kind: str
    operator: str
    """The operator that a report must blame."""
    kernel: Callable
    """Takes a `Launch` and its positional operands. It gives the output or a list of them.

    None takes the sound path.
    """
    at: str
    """The operator whose step it replaces, which for a fusion may be the one after."""


class Faults(list):
    def plant(self, kind, operator, at=None):
        def add(kernel):
            self.append(Fault(kind, operator, kernel, at or operator))
            return kernel

        return add


@dataclass(frozen=True)
class Launch:
    """One step of a graph, as a kernel sees it."""

    graph: Graph
    step: Step
    values: dict
    memory: dict
    """What the process keeps from one graph to the next."""
    chance: random.Random

    def __getitem__(self, name):
        """An option or a named operand, or None."""
        return self.values[self.step.named[name]] if name in self.step.named else self.step.options.get(name)

    @property
    def operands(self):
        return [self.values[name] for name in self.step.inputs]

    @property
    def output(self):
        return self.graph.types[self.step.outputs[0]]

    def is_constant(self, position):
        return self.step.inputs[position] in self.graph.constants

    def producer(self, operator, position=0):
        """The launch that made an operand, if it is of this operator."""
        for step in self.graph.steps:
            if step.operator == operator and self.step.inputs[position] in step.outputs:
                return replace(self, step=step)
        return None

    def sound(self, *operands, **changes):
        """The right result, for other leading operands, options or named operands. None removes one."""
        arguments = {name: self[name] for name in (*self.step.named, *self.step.options)} | changes
        return compute(self.step.operator, *operands, *self.operands[len(operands) :], **arguments)

    def all_sound(self):
        """The right results of a step that has several."""
        return list(map(_run_alone(self.step, self.values).get, self.step.outputs))


def compute(operator, *operands, **arguments):
    positional = {str(position): np.asarray(x) for position, x in enumerate(operands)}
    named = {name: x for name, x in arguments.items() if isinstance(x, np.ndarray)}
    options = {name: value for name, value in arguments.items() if name not in named and value is not None}
    roles = {name: name for name in named}
    step = Step(operator=operator, inputs=tuple(positional), named=roles, options=options, outputs=("y",))
    return _run_alone(step, positional | named)["y"]


def _run_alone(step, values):
    operands = {name: values[name] for name in step.operands}
    types = {name: TensorType(dtype=DType.of(x), shape=x.shape) for name, x in operands.items()}
    return SOUND.run(resolve_steps(types, [step], step.outputs), operands).arrays


@dataclass
class FaultySession:
    fault: Fault
    memory: dict = field(default_factory=dict)
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    @np.errstate(all="ignore")
    def run(self, graph, inputs):
        """None if the graph never takes the faulty path."""
        values, strayed = dict(inputs), False
        for step in graph.steps:
            launch = Launch(graph, step, values, self.memory, self.chance)
            result = self.fault.kernel(launch, *launch.operands) if step.operator == self.fault.at else None
            strayed |= result is not None
            if result is not None:
                for name, each in zip(
                    step.outputs, result if len(step.outputs) > 1 else [result], strict=True
                ):
                    tensor = graph.types[name]
                    values[name] = np.asarray(each).astype(tensor.dtype.numpy).reshape(tensor.shape)
            elif strayed or step is not graph.steps[-1]:
                values |= _run_alone(step, values)
            else:
                return None
        return {name: values[name] for name in graph.outputs}

    def reset(self):
        self.memory.clear()
