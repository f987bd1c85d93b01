"""A case: a small graph, the recipes of its inputs, and a stable id."""

import hashlib
import json
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from opfarm_suites.cases.model import Model, Place
from opfarm_suites.cases.operand import Tensor
from opfarm_suites.cases.recipes import Bits, Stored
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.dtypes import format_of
from opfarm_suites.graph import Step
from opfarm_suites.record import Record
from opfarm_suites.tensor import Array, DType

__all__ = ["Case", "Piece", "Tensor", "Tolerance"]


class Tolerance(Record):
    """A case file's own budget, which stands in for the profile."""

    metric: Literal["ULP", "ATOL"]
    value: float = Field(ge=0)


class Piece(Record):
    """Marks a case as one of those that together hold every input of an operator."""

    of: str
    """The id under which a matrix shows them as one case, where it has them all."""
    count: int = Field(ge=1)


class Case(Record):
    id: str
    operator: str
    """The operator under test, where the graph has several."""
    row: str
    """The matrix row: the operator, or a name such as `pow 30` or `conv2d+sigmoid`."""
    dtype: DType
    """The tested type, which picks the table."""
    ordinary: bool = True
    """Ordinary inputs give a cell its headline figure; extreme ones show beside it."""
    sequence: str | None = None
    """Neighbours that share this name run in order, in one process, and are selected together."""
    sweep: str | None = None
    """Cases that share this name differ only in size."""
    piece: Piece | None = None
    """A piece's one input counts through consecutive bit patterns, and a backend gets it in blocks."""
    place: Place | None = None
    """Where in a model the case stands."""

    inputs: dict[str, Tensor]
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]
    exact: bool = False
    """The inputs make the answer exact in any order of evaluation, so it is judged at 0 ULP."""
    expected: dict[str, Tensor] = Field(default_factory=dict)
    """A case file's own baseline, which stands in for the reference."""
    tolerance: Tolerance | None = None
    model: Model | None = None
    """Some or all nodes of a model. `steps` then say the same, or are empty if a node does not map."""

    @model_validator(mode="after")
    def _is_piece(self) -> Self:
        if self.piece:
            x, *others = self.inputs.values()
            plain = len(self.steps) == len(x.shape) == 1 and not (others or self.expected or self.tolerance)
            counts = isinstance(x.recipe, Bits) and x.recipe.step == 1 and x.dtype.is_float
            if not (plain and counts and self.first_bits + x.size <= 2 ** format_of(x.dtype.numpy).width):
                raise ValueError("a piece is one step on one flat input of consecutive floats")
        return self

    @property
    def first_bits(self) -> int:
        """The bit pattern at which a piece's input starts."""
        (x,) = self.inputs.values()
        assert isinstance(x.recipe, Bits)
        return x.recipe.start

    @cached_property
    def digest(self) -> str:
        """Identifies what is computed and how it is judged, whatever the case is called."""
        content = self.model_dump(mode="json", include=set(_CONTENT), exclude_defaults=True)
        for tensor in (*content["inputs"].values(), *content.get("expected", {}).values()):
            tensor.pop("lost", None)
        for step in content["steps"]:
            if "options" in step:
                step["options"] = {name: _plainest(value) for name, value in step["options"].items()}
        return hashlib.sha256(_SORTED.encode(content).encode()).hexdigest()[:32]

    @property
    def size(self) -> int:
        """The number of elements in the largest input."""
        return max((tensor.size for tensor in self.inputs.values()), default=0)

    @property
    def model_tensors(self) -> tuple[Tensor, ...]:
        """All that its nodes read and write. A case that is not of a model has none."""
        return (*self.inputs.values(), *self.model.results.values()) if self.model else ()

    @property
    def stored(self) -> set[str]:
        """The hashes of all its tensors that lie on a shelf. Its run must keep them."""
        results = self.model.results.values() if self.model else ()
        return _hashes(*self.inputs.values(), *self.expected.values(), *results)

    @property
    def needed(self) -> set[str]:
        """Those of `stored` that a worker reads. The others serve to cut smaller cases from this one."""
        model = self.model
        results = [model.results[name] for name in self.outputs] if model and model.reads_results else []
        return _hashes(*self.inputs.values(), *self.expected.values(), *results)

    def make_inputs(self, shelf: Shelf | None = None) -> dict[str, Array]:
        return {name: tensor.make(shelf) for name, tensor in self.inputs.items()}

    def but(self, **changes: object) -> "Case":
        """A changed copy. Unlike `model_copy`, it is validated and does not inherit the digest."""
        if changes.keys() & _CONTENT:
            changes = {"piece": None} | changes
        return Case.model_validate({name: getattr(self, name) for name in Case.model_fields} | changes)


_CONTENT = ("inputs", "steps", "outputs", "exact", "expected", "tolerance", "model")
_SORTED = json.JSONEncoder(sort_keys=True, check_circular=False)


def _hashes(*tensors: Tensor) -> set[str]:
    return {tensor.recipe.hash for tensor in tensors if isinstance(tensor.recipe, Stored)}


def _plainest(option: object) -> object:
    """1 and 1.0 are one number, as they are in JavaScript. -0.0 is a number of its own."""
    if isinstance(option, list):
        return [_plainest(item) for item in option]
    if isinstance(option, float) and option.is_integer() and str(option) != "-0.0":
        return int(option)
    return option
