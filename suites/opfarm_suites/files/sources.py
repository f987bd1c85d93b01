"""Where a tensor of a TOML case comes from: literal values, a .npy file, a recipe, or only a shape."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue, model_validator

from opfarm_suites.cases.case import Tensor
from opfarm_suites.dtypes import format_of
from opfarm_suites.errors import BadInput, wrong
from opfarm_suites.files import literals, tensors
from opfarm_suites.files.forms import Form, Raw, Table, Text, at
from opfarm_suites.files.sweeps import Point, substituted, variables_in
from opfarm_suites.tensor import Array, DType, Shape


class TensorForm(Form):
    """A tensor's table, once a sweep's variables are replaced."""

    shape: tensors.Sizes | None = None
    dtype: tensors.DataType | None = None
    constant: bool = False
    layout: tensors.LayoutName | None = None
    values: Raw = None
    file: Text | None = None
    recipe: Table | None = None

    @property
    def origins(self) -> list[str]:
        return [key for key in ("values", "file", "recipe") if key in self.model_fields_set]

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if len(self.origins) > 1:
            raise ValueError(f"has both {self.origins[0]} and {self.origins[1]}. Give one.")
        if self.shape is None and self.values is None and self.file is None:
            raise ValueError("needs values, a file or a shape.")
        return self


@dataclass(frozen=True)
class Wanted:
    """What the case and its operator supply, where the tensor's own keys are silent."""

    dtype: DType | None
    allowed: tuple[DType, ...]
    """The types that the operand may have, of which the first is the default."""
    shape: Shape | None = None
    seed: int = 0
    """The seed differs between a case's inputs, so that one recipe does not make them equal."""
    binary: bool = False
    """Whether only 0 and 1 are sure to make sense, as for conditions and indices."""
    baseline: bool = False
    """Whether the tensor is an expected output, for which a shape alone is not enough."""


class Source:
    def __init__(self, spec: TensorForm | JsonValue, folder: Path, variables: Collection[str]) -> None:
        if not isinstance(spec, TensorForm | dict):
            is_file = isinstance(spec, str) and spec not in variables and not _is_value(spec)
            spec = {"file" if is_file else "values": spec}
        self._spec = spec
        self._folder = folder
        self.variables = variables_in(spec, variables)
        self.sizes = variables_in(spec.get("shape"), variables) if isinstance(spec, dict) else set()
        # The cases of a sweep share whatever does not vary, which may be a large literal.
        self._made: dict[str, Tensor] = {}

    def tensor(self, point: Point, wanted: Wanted) -> Tensor:
        key = repr((wanted, [point[name] for name in sorted(self.variables)]))
        if key not in self._made:
            spec: TensorForm | JsonValue = self._spec
            if self.variables and isinstance(spec, dict):
                spec = substituted(spec, point)
            form = TensorForm.model_validate(spec)
            marks = {"constant": form.constant, "layout": form.layout}
            self._made[key] = self._make(form, wanted).model_copy(update=marks)
        return self._made[key]

    def _make(self, form: TensorForm, wanted: Wanted) -> Tensor:
        if wanted.baseline and not form.origins:
            raise BadInput("needs values or a file.")
        dtype = form.dtype or wanted.dtype
        shape = wanted.shape if form.shape is None else form.shape
        if form.file is not None:
            with at("file"):
                values = self._read(form.file, dtype)
            own = next((allowed for allowed in wanted.allowed if allowed == values.dtype.name), None)
            return tensors.of_values(values, dtype or own or wanted.allowed[0], shape)
        dtype = dtype or wanted.allowed[0]
        if form.values is not None:
            return tensors.of_values(literals.array(form.values, dtype), dtype, shape)
        recipe = _plain_recipe(dtype, wanted.binary) if form.recipe is None else form.recipe
        if "low" in recipe:
            recipe = {"seed": wanted.seed, **recipe}
        with at("recipe"):
            return tensors.of_recipe(recipe, dtype, shape or ())

    def _read(self, name: str, dtype: DType | None) -> Array:
        if not name.lower().endswith(".npy"):
            raise wrong(name, "the name of a .npy file, or a variable of the sweep")
        return tensors.read_npy(self._folder / name.replace("\\", "/"), dtype)


def _is_value(text: str) -> bool:
    return literals.spelt_number(text) is not None or literals.is_bits(text)


def _plain_recipe(dtype: DType, binary: bool) -> Table:
    if dtype.is_float:
        return {"kind": "uniform", "low": -1, "high": 1}
    low, high = (0, 1) if binary else (1, 9)  # From 1, so that nothing is divided by zero.
    return {"kind": "integers", "low": low, "high": min(high, format_of(dtype.numpy).highest)}
