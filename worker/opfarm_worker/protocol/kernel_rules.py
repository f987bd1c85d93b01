"""Which operators a user's kernel may stand in for, and which files may be one."""

from contextlib import suppress
from typing import Literal

from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker.protocol.shader import is_shader

MAX_KERNEL_BYTES = 2**20
MAX_HANGS = 2
"""After so many, a kernel's target runs nothing more of that run."""

_ADVICE = "For a whole shader, name a .toml file that has its `source` and its `workgroups`."
_VECTOR = TensorType(dtype=DType.FLOAT32, shape=(1,))


def language_of(name: str) -> Literal["wgsl", "wasm", "shader"]:
    if is_shader(name):
        return "shader"
    if name.lower().endswith(".wgsl"):
        return "wgsl"
    if name.lower().endswith((".wasm", ".wat")):
        return "wasm"
    raise BadInput(f"{name}: a kernel is a .wgsl, .wasm or .wat file, or a shader's .toml file.")


def call_of(operator: str, name: str = "") -> Step:
    """The call that the kernel of this name stands for. For a function `op`, options have their defaults."""
    if operator not in OPERATORS:
        raise unknown("operator", operator, OPERATORS)
    operands = OPERATORS[operator].operands
    step = Step(operator=operator, inputs=operands, outputs=("y",))
    if is_shader(name):
        return step
    if not OPERATORS[operator].elementwise:
        raise BadInput(f"a function `op` cannot stand in for {operator}: it is not elementwise. {_ADVICE}")
    with suppress(BadInput):
        graph = resolve_steps(dict.fromkeys(operands, _VECTOR), [step], step.outputs)
        if len(operands) <= 2 and graph.types["y"] == _VECTOR:
            return graph.steps[0]
    raise BadInput(
        f"a function `op` cannot stand in for {operator}: it is no function of one or two floats to a float. "
        f"{_ADVICE}"
    )
