"""Where a tensor of a TOML case comes from: literal values, a .npy file, a recipe, or only a shape."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from opfarm_suites.cases.case import Tensor
from opfarm_suites.errors import BadInput
from opfarm_suites.files import fields, literals, tensors
from opfarm_suites.files.sweeps import substituted, variables_in
from opfarm_suites.tensor import Array, DType, Shape, TensorType

_ORIGINS = ("values", "file", "recipe")


@dataclass(frozen=True)
class Wanted:
    """What the case and its operator supply, where the tensor's own keys are silent."""

    dtype: DType | None
    allowed: tuple[DType, ...]
    """The first is the default."""
    shape: Shape | None = None
    seed: int = 0
    """Differs between a case's inputs, so that one recipe does not make them equal."""
    binary: bool = False
    """Only 0 and 1 are sure to make sense, as for conditions and indices."""


class Source:
    def __init__(self, spec: object, folder: Path, variables: Collection[str]) -> None:
        if not isinstance(spec, dict):
            is_file = isinstance(spec, str) and spec not in variables and literals.spelt_number(spec) is None
            spec = {"file" if is_file else "values": spec}
        self._spec = fields.table(spec, ("shape", "dtype", "constant", *_ORIGINS))
        origins = [key for key in _ORIGINS if key in self._spec]
        if len(origins) > 1:
            raise BadInput(f"has both {origins[0]} and {origins[1]}. Give one.")
        if "shape" not in self._spec and origins in ([], ["recipe"]):
            raise BadInput("needs values, a file or a shape.")
        self._folder = folder
        self.variables = variables_in(self._spec, variables)
        self.sizes = variables_in(self._spec.get("shape"), variables)
        # The cases of a sweep share whatever does not vary, which may be a large literal.
        self._made: dict[str, Tensor] = {}

    def tensor(self, point: Mapping[str, object], wanted: Wanted) -> Tensor:
        key = repr((wanted, [point[name] for name in sorted(self.variables)]))
        if key not in self._made:
            spec = fields.table(substituted(self._spec, point)) if self.variables else self._spec
            constant = bool(fields.optional(spec, "constant", fields.flag))
            self._made[key] = self._make(spec, wanted).model_copy(update={"constant": constant})
        return self._made[key]

    def baseline(self, point: Mapping[str, object], output: TensorType) -> Tensor:
        if not self._spec.keys() & set(_ORIGINS):
            raise BadInput("needs values or a file.")
        return self.tensor(point, Wanted(output.dtype, (output.dtype,), output.shape))

    def _make(self, spec: Mapping[str, object], wanted: Wanted) -> Tensor:
        dtype = fields.optional(spec, "dtype", tensors.dtype) or wanted.dtype
        shape = fields.required(spec, "shape", tensors.shape) if "shape" in spec else wanted.shape
        if "file" in spec:
            values = fields.required(spec, "file", self._read)
            own = next((allowed for allowed in wanted.allowed if allowed.numpy == values.dtype), None)
            return tensors.of_values(values, dtype or own or wanted.allowed[0], shape)
        dtype = dtype or wanted.allowed[0]
        if "values" in spec:
            return tensors.of_values(literals.array(spec["values"], dtype), dtype, shape)
        with fields.at("recipe"):
            recipe = fields.table(spec.get("recipe", _plain_recipe(dtype, wanted.binary)))
            if "low" in recipe:
                recipe = {"seed": wanted.seed, **recipe}
            return tensors.of_recipe(recipe, dtype, shape or ())

    def _read(self, value: object) -> Array:
        name = fields.text(value)
        if not name.lower().endswith(".npy"):
            raise fields.wrong(name, "the name of a .npy file, or a variable of the sweep")
        return tensors.read_npy(self._folder / name.replace("\\", "/"))


def _plain_recipe(dtype: DType, binary: bool) -> dict[str, object]:
    if dtype.is_float:
        return {"kind": "uniform", "low": -1, "high": 1}
    low, high = (0, 1) if binary else (1, 9)  # From 1, so that nothing is divided by zero.
    return {"kind": "integers", "low": low, "high": high}
