"""A user's whole compute shader: which calls it takes, and the dispatch for each, on wgpu or in a browser."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, ValidationError

from opfarm_suites.errors import BadInput
from opfarm_suites.files.forms import read_by, respelt_type
from opfarm_suites.graph import Graph, Step
from opfarm_suites.record import Record, first_problem
from opfarm_suites.tensor import Array, DType, TensorType
from opfarm_worker.backend import Float16Mode, KernelFault, Unsupported
from opfarm_worker.protocol import expressions
from opfarm_worker.protocol.expressions import MAX_CHARACTERS, Operand
from opfarm_worker.protocol.wgsl_text import bindings_of

FILLS = (0x3C5A3C5A, 0x7FC57FC5)
"""What every word of the outputs holds before each of a call's two dispatches.

A right answer may equal one fill, but never both. In either float type the first is small, so that
adding to it shows, and the second is NaN.
"""

_IN_WGSL = {
    DType.FLOAT32: "f32",
    DType.FLOAT16: "f16",
    DType.INT32: "i32",
    DType.UINT32: "u32",
    DType.INT8: "i32",
    DType.UINT8: "u32",
}
_WIDENED = {DType.INT8: DType.INT32, DType.UINT8: DType.UINT32}
_ALIAS = re.compile(r"\bDTYPE\b")
_OWN_ALIAS = re.compile(r"\balias\s+DTYPE\b")

Expression = Annotated[str, Field(max_length=MAX_CHARACTERS)]
_TypeName = Annotated[
    Literal["float32", "float16", "int32", "uint32", "int8", "uint8"], read_by(respelt_type)
]


class Description(Record):
    """The form of a shader's TOML file.

    Its expressions see the options by name, and the operands, `output` and `outputs` as `Operand`s. An
    operand that the call lacks is None, as in `when = "scale and not bias"`.
    """

    source: str = Field(min_length=1, max_length=255)
    dtypes: tuple[_TypeName, ...] = Field(default=("float32",), min_length=1, max_length=len(_IN_WGSL))
    float16: Float16Mode | None = None
    """How it computes float16, if its author says. Without this, its sums may have the error of float16."""
    when: Expression = "True"
    uniforms: tuple[Expression, ...] = Field(default=(), max_length=64)
    workgroups: tuple[Expression, ...] = Field(min_length=1, max_length=3)


class Shader(Description):
    """A description with its source's text. They travel as one kernel, in JSON."""

    code: str
    operands: tuple[str, ...]
    """The names of the operator's positional operands."""
    named: tuple[str, ...]
    """The names of its other operands, in the order in which they are bound."""
    options: tuple[str, ...]

    def check(self) -> None:
        names = (*self.operands, *self.named, *self.options, "output", "outputs")
        keys = {"when": (self.when,), "uniforms": self.uniforms, "workgroups": self.workgroups}
        for key, texts in keys.items():
            for text in texts:
                try:
                    expressions.check(text, names)
                except BadInput as error:
                    raise BadInput(f"{key}: `{text}`: {error}") from None

    def code_for(self, dtype: DType) -> str:
        """The text that a device compiles. The user's lines keep their numbers."""
        enable = "enable f16; " if dtype is DType.FLOAT16 else ""
        wants_alias = _ALIAS.search(self.code) and not _OWN_ALIAS.search(self.code)
        return enable + self.code + (f"\nalias DTYPE = {_IN_WGSL[dtype]};\n" if wants_alias else "")

    def why_unserved(self, step: Step, graph: Graph) -> str | None:
        """Why it does not take a resolved step, in words that follow the kernel's name."""
        dtypes = [graph.types[name].dtype for name in (*step.operands, *step.outputs)]
        for dtype in dtypes:
            if dtype not in _IN_WGSL or (
                dtype not in self.dtypes and (dtype.is_float or dtype is _chief(dtypes))
            ):
                return f"takes {' and '.join(self.dtypes)}, not {dtype}"
        if graph.placements.keys() & set(step.operands):
            return "takes only contiguous operands"
        try:
            if not expressions.evaluate(self.when, self._values(step, graph)):
                return f"is only for calls where {self.when}"
        except BadInput:
            return None  # The call then fails with the cause, where leaving it out would hide a slip.
        wanted = [role for role, _ in self._bound(step)] + ["output"] * len(step.outputs)
        wanted += ["the uniforms"] if self.uniforms else []
        if (declared := max(bindings_of(self.code), default=-1) + 1) != len(wanted):
            return f"has {declared} bindings, and this call has {len(wanted)}: {', '.join(wanted)}"
        return None

    def dispatch(self, step: Step, graph: Graph, arrays: Mapping[str, Array]) -> "Dispatch":
        if reason := self.why_unserved(step, graph):
            raise Unsupported(f"{self.source} {reason}")
        values = self._values(step, graph)
        try:
            expressions.evaluate(self.when, values)
            uniforms = [_whole(text, values, -(2**31)) % 2**32 for text in self.uniforms]
            workgroups = [_whole(text, values, 0) for text in self.workgroups]
        except BadInput as error:
            raise KernelFault(str(error)) from None
        dtype = _chief([graph.types[name].dtype for name in (*step.operands, *step.outputs)])
        return Dispatch(
            code=self.code_for(dtype),
            operands={name: _stored(arrays[name], graph.types[name].dtype) for name in step.operands},
            bound=tuple(name for _, name in self._bound(step)),
            outputs={name: graph.types[name] for name in step.outputs},
            uniforms=tuple(uniforms),
            workgroups=tuple(workgroups),
        )

    def _bound(self, step: Step) -> list[tuple[str, str]]:
        """Each operand that the call has: its name in the signature, and the name of its tensor."""
        roles = self.operands * len(step.inputs) if self._is_variadic else self.operands
        named = [(role, step.named[role]) for role in self.named if role in step.named]
        return [*zip(roles, step.inputs, strict=False), *named]

    @property
    def _is_variadic(self) -> bool:
        return self.operands == ("inputs",)

    def _values(self, step: Step, graph: Graph) -> dict[str, object]:
        def seen(name: str) -> Operand:
            tensor = graph.types[name]
            return Operand(tensor.shape, tensor.size, len(tensor.shape), tensor.dtype.value)

        values: dict[str, object] = dict.fromkeys((*self.named, *self.options))
        values |= step.options
        values |= {role: seen(name) for role, name in self._bound(step)}
        if self._is_variadic:
            values["inputs"] = tuple(map(seen, step.inputs))
        return values | {"output": seen(step.outputs[0]), "outputs": tuple(map(seen, step.outputs))}


@dataclass(frozen=True)
class Dispatch:
    """One call of a shader. Group 0 binds `bound`, then `outputs`, then `uniforms` if there are any."""

    code: str
    operands: dict[str, Array]
    """By the tensor's name, each as it lies in its buffer."""
    bound: tuple[str, ...]
    outputs: dict[str, TensorType]
    uniforms: tuple[int, ...]
    workgroups: tuple[int, ...]


def is_shader(name: str) -> bool:
    """Whether the kernel of this name is a whole shader."""
    return name.lower().endswith(".toml")


@lru_cache(maxsize=64)
def read_shader(content: bytes) -> Shader:
    """Every reader checks it, since a launcher may send anything."""
    try:
        shader = Shader.model_validate_json(content)
    except ValidationError as error:
        raise BadInput(f"a shader cannot be read: {first_problem(error)}") from None
    shader.check()
    return shader


def stored_as(dtype: DType) -> DType:
    """WGSL has no 8-bit integers, so each has a word to itself."""
    return _WIDENED.get(dtype, dtype)


def _stored(values: Array, dtype: DType) -> Array:
    return np.ascontiguousarray(values, stored_as(dtype).numpy).ravel()


def _chief(dtypes: list[DType]) -> DType:
    """The type of a call: that of its first float, or else of its first operand."""
    return next((dtype for dtype in dtypes if dtype.is_float), dtypes[0])


def _whole(text: str, values: Mapping[str, object], least: int) -> int:
    value = expressions.evaluate(text, values)
    if isinstance(value, float):
        raise BadInput(f"`{text}` is the float {value}. Use // or ceil() for a count, and f32() for a float.")
    if not isinstance(value, int) or not least <= value < 2**32:
        raise BadInput(f"`{text}` is {str(value)[:40]}, which is no u32.")
    return int(value)
