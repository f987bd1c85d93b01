"""What a rule works with: it reads one node's operands and settings, and writes steps."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice, zip_longest
from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike
from onnx import AttributeProto, NodeProto, TensorProto, defs, helper, numpy_helper

from opfarm_suites.graph import Graph, Option, Step
from opfarm_suites.operators.calls import Named
from opfarm_suites.operators.resolve import output_count, resolve_steps
from opfarm_suites.operators.webnn import logical
from opfarm_suites.tensor import Array, DType, Shape, TensorType

_TESTS = frozenset(operator.name for operator in logical.FAMILY)


@dataclass(frozen=True)
class Mapped:
    graph: Graph
    """Its inputs are the tensors that its steps read, and its outputs are the node's."""
    constants: dict[str, Array]
    """Those of its inputs that are not operands of the node."""
    booleans: frozenset[str]
    """The outputs that are booleans in ONNX. In steps they are uint8."""


@dataclass(frozen=True)
class Term(Named):
    """A tensor that a step can read."""

    boolean: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, number: int) -> int:
        """In ONNX a negative axis counts from the end."""
        return normalize_axis_index(number, self.rank)


class Unmappable(Exception):
    """opfarm's operators cannot say exactly what the node means."""


def require(condition: object) -> None:
    if not condition:
        raise Unmappable


def dtype_of(dtype: np.dtype[np.generic]) -> DType:
    """The type that stands for one of ONNX's in steps."""
    return DType.UINT8 if dtype == np.bool_ else DType(dtype.name)


class Mapper:
    """A *setting* is an attribute or a fixed input, under its name in the operator's schema.

    So a rule need not know in which opset an attribute became an input. A node maps only if its rule has
    looked at each of its inputs, and at each attribute that is not at its default.
    """

    def __init__(
        self,
        node: NodeProto,
        schema: defs.OpSchema,
        operands: Mapping[str, Array],
        fixed: Container[str],
        prefix: str,
    ) -> None:
        self.version: int = schema.since_version
        self.inputs, self.outputs = tuple(node.input), tuple(node.output)
        self._operands, self._fixed = operands, fixed
        self._positions = {formal.name: position for position, formal in enumerate(schema.inputs)}
        self._defaults = {
            name: _value_of(formal.default_value)
            for name, formal in schema.attributes.items()
            if formal.default_value.type
        }
        self._attributes = {attribute.name: _value_of(attribute) for attribute in node.attribute}
        self._unread: set[str | int] = {position for position, name in enumerate(self.inputs) if name}
        self._unread.update(
            name
            for name, x in self._attributes.items()
            if not np.array_equal(x, self._defaults.get(name, ()))
        )
        taken = {*self.inputs, *self.outputs}
        self._spare_names = (name for n in count() if (name := f"{prefix}{n}") not in taken)
        self._types: dict[str, TensorType] = {}
        self._constants: dict[str, Array] = {}
        self._steps: list[Step] = []

    def has(self, position: int) -> bool:
        return any(self.inputs[position : position + 1])

    def is_fixed(self, position: int) -> bool:
        """An input that is left out is fixed too."""
        return not self.has(position) or self.inputs[position] in self._fixed

    def value(self, position: int) -> Array:
        """An input's real value, which may be baked in only if it is fixed."""
        self._unread.discard(position)
        value = self._operands.get(self.inputs[position])
        require(isinstance(value, np.ndarray | np.generic))
        return np.asarray(value)

    def operand(self, position: int) -> Term:
        return self._term(self.inputs[position], self.value(position))

    def optional(self, position: int) -> Term | None:
        return self.operand(position) if self.has(position) else None

    def operands(self) -> list[Term]:
        return [self.operand(position) for position in range(len(self.inputs))]

    @property
    def x(self) -> Term:
        return self.operand(0)

    def setting(self, name: str) -> Array | None:
        """None stands for one that the node leaves out, and that has no default."""
        if (position := self._positions.get(name)) is not None:
            require(self.is_fixed(position))
            return self.value(position) if self.has(position) else None
        self._unread.discard(name)
        return self._attributes.get(name, self._defaults.get(name))

    def integers(self, name: str, default: Iterable[int] = ()) -> Shape:
        value = self.setting(name)
        return tuple(default if value is None else map(int, value.flat))

    def integer(self, name: str, default: int = 0) -> int:
        (value,) = self.integers(name, [default])
        return value

    def flag(self, name: str) -> bool:
        return bool(self.integer(name))

    def number(self, name: str, default: float = 0) -> float:
        value = self.setting(name)
        return default if value is None else value.item()

    def text(self, name: str, default: str = "") -> str:
        value = self.setting(name)
        return default if value is None else value.item().decode()

    def ignore(self, *names: str) -> None:
        """For settings that have no effect on what the rule maps."""
        self._unread.difference_update(self._positions.get(name, name) for name in names)

    def constant(self, values: ArrayLike, dtype: DType | None = None) -> Term:
        name, array = next(self._spare_names), dtype.rounded(values) if dtype else np.asarray(values)
        term = self._term(name, array)
        self._constants[name] = array.astype(term.dtype.numpy)
        return term

    def step(self, operator: str, /, *inputs: Term, **arguments: Term | Option | None) -> Term:
        return self.step_with_outputs(operator, *inputs, **arguments)[0]

    def step_with_outputs(
        self, operator: str, /, *inputs: Term, **arguments: Term | Option | None
    ) -> list[Term]:
        step = Step(
            operator=operator,
            inputs=tuple(x.name for x in inputs),
            named={role: x.name for role, x in arguments.items() if isinstance(x, Term)},
            options={name: x for name, x in arguments.items() if not isinstance(x, Term | None)},
            outputs=(),
        )
        outputs = tuple(islice(self._spare_names, output_count(step)))
        self._steps.append(step := step.model_copy(update={"outputs": outputs}))
        types = resolve_steps({name: self._types[name] for name in step.operands}, [step], outputs).types
        self._types |= types
        data = inputs[-1] if operator == "where" else inputs[0]
        boolean = operator in _TESTS or (data.boolean and operator not in ("cast", "argMax", "argMin"))
        return [Term(name, types[name].dtype, types[name].shape, boolean) for name in outputs]

    def reshaped(self, x: Term, shape: Iterable[int]) -> Term:
        """One size may be -1, as in numpy."""
        sizes = np.broadcast_to(0, x.shape).reshape(tuple(shape)).shape
        return x if sizes == x.shape else self.step("reshape", x, newShape=sizes)

    def expanded(self, x: Term, shape: Shape) -> Term:
        return x if shape == x.shape else self.step("expand", x, newShape=shape)

    def cast(self, x: Term, dtype: DType) -> Term:
        return x if dtype == x.dtype and not x.boolean else self.step("cast", x, dataType=dtype.value)

    def finish(self, results: Term | Sequence[Term]) -> Mapped:
        """Gives the results the names of the node's outputs."""
        require(not self._unread)
        names: dict[str, str] = {}
        booleans = set()
        for name, result in zip_longest(self.outputs, [results] if isinstance(results, Term) else results):
            if name:
                require(result)
                written = any(result.name in step.outputs for step in self._steps)
                names[(result if written else self.step("identity", result)).name] = name
                if result.boolean:
                    booleans.add(name)

        inner = {name for step in self._steps for name in step.outputs}
        inputs = {
            name: self._types[name] for step in self._steps for name in step.operands if name not in inner
        }
        constants = {name: x for name, x in self._constants.items() if name in inputs}
        baked = [name for name in inputs if name in constants or name in self._fixed]
        steps = (_renamed(step, names) for step in self._steps)
        return Mapped(resolve_steps(inputs, steps, [*names.values()], baked), constants, frozenset(booleans))

    def _term(self, name: str, value: Array) -> Term:
        self._types[name] = tensor = TensorType(dtype=dtype_of(value.dtype), shape=value.shape)
        return Term(name, tensor.dtype, tensor.shape, value.dtype == np.bool_)


Rule: TypeAlias = Callable[[Mapper], Term | Sequence[Term]]
"""It gives the operator's first outputs, and so declines a node that asks for more."""


def _value_of(attribute: AttributeProto) -> Array:
    value = helper.get_attribute_value(attribute)
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def _renamed(step: Step, names: Mapping[str, str]) -> Step:
    inputs, outputs = (tuple(names.get(name, name) for name in side) for side in (step.inputs, step.outputs))
    named = {role: names.get(name, name) for role, name in step.named.items()}
    return step.model_copy(update={"inputs": inputs, "named": named, "outputs": outputs})
