"""Graphs of WebNN operators, or of a model's own nodes: all that a backend gets to see of a case."""

from typing import Annotated, TypeAlias, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeInt

from opfarm_suites.layout import Placement
from opfarm_suites.record import Record, read_non_finite
from opfarm_suites.tensor import TensorType

T = TypeVar("T")

Option: TypeAlias = bool | int | float | str | tuple[int, ...] | tuple[float, ...] | tuple[str, ...]


class Step(Record):
    """One operator call, under WebNN's names.

    `inputs` are the positional operands (for concat, its list), and `named` the operands that WebNN
    passes among the options, such as `bias`. `options` holds every other argument, positional ones
    such as `axis` or `newShape` included.
    """

    operator: str
    inputs: tuple[str, ...]
    named: dict[str, str] = Field(default_factory=dict)
    options: dict[str, Annotated[Option, BeforeValidator(read_non_finite)]] = Field(default_factory=dict)
    outputs: tuple[str, ...]

    @property
    def operands(self) -> tuple[str, ...]:
        return (*self.inputs, *self.named.values())

    def flag(self, name: str) -> bool:
        return self._one(name, bool)

    def integer(self, name: str) -> int:
        return self._one(name, int)

    def number(self, name: str) -> int | float:
        """An int stays one, since a float cannot hold every 64-bit bound or fill value."""
        value = self.options[name]
        return value if isinstance(value, int) else self._one(name, float)

    def text(self, name: str) -> str:
        return self._one(name, str)

    def integers(self, name: str) -> tuple[int, ...]:
        return tuple(int(item) for item in self._one(name, tuple))

    def numbers(self, name: str) -> tuple[float, ...]:
        return tuple(float(item) for item in self._one(name, tuple))

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(str(item) for item in self._one(name, tuple))

    def _one(self, name: str, kind: type[T]) -> T:
        value = self.options[name]
        if not isinstance(value, kind):
            raise TypeError(f"{self.operator}'s option {name} is {value!r}, not a {kind.__name__}")
        return value


class Foreign(Record):
    """What an ONNX value really is, where a tensor only carries it. `models/carrying.py` goes both ways."""

    element: str
    """numpy's or ml_dtypes' name for the type of its elements, or `str`."""
    shapes: tuple[tuple[NonNegativeInt, ...], ...]
    """A tensor has one shape, and a sequence has one for each of its tensors."""
    sequence: bool = False

    def __str__(self) -> str:
        tensors = ", ".join(f"{self.element}[{','.join(map(str, shape))}]" for shape in self.shapes)
        return f"sequence({tensors})" if self.sequence else tensors


class OnnxGraph(Record):
    """Nodes of a model, as its file has them. `models/building.py` makes a model of them again."""

    header: bytes
    """A ModelProto without its graph: the IR version, the opsets and the model's own functions."""
    nodes: tuple[bytes, ...]
    """Each is a NodeProto."""
    foreign: dict[str, Foreign] = Field(default_factory=dict)
    declared: dict[str, bytes] = Field(default_factory=dict)
    """The TypeProto of each of the model's own inputs, since an optimiser goes by their named dimensions.

    An output that is an optional has one too, since its value does not show that.
    """


class Graph(Record):
    """Validated steps with every default filled in, and the type of every tensor that they name."""

    inputs: tuple[str, ...]
    constants: tuple[str, ...] = ()
    """The inputs that a backend should bake into the graph, where it knows the difference."""
    placements: dict[str, Placement] = Field(default_factory=dict)
    """Where the elements lie, for each input that has a layout. Only a `Device.strided` gets any."""
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]
    types: dict[str, TensorType]
    decompositions: dict[int, "Graph"] = Field(default_factory=dict)
    """By a step's index: the same step in other operators, for a backend that lacks its own.

    Such a graph reads the step's operands and writes its outputs. Its other names are used nowhere else.
    """
    onnx: OnnxGraph | None = None
    """It stands in for `steps` when a case of a model goes to a device that reads ONNX."""
