"""Which operators a user's kernel may stand in for, and which files may be one."""

from contextlib import suppress
from typing import Literal

from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import DType, TensorType

MAX_KERNEL_BYTES = 2**20

_VECTOR = TensorType(dtype=DType.FLOAT32, shape=(1,))


def language_of(name: str) -> Literal["wgsl", "wasm"]:
    if name.lower().endswith(".wgsl"):
        return "wgsl"
    if name.lower().endswith((".wasm", ".wat")):
        return "wasm"
    raise BadInput(f"{name}: a kernel is a .wgsl, .wasm or .wat file.")


def call_of(operator: str) -> Step:
    """The one call that a kernel stands for: with no way to pass it options, they have their defaults."""
    if operator not in OPERATORS:
        raise unknown("operator", operator, OPERATORS)
    operands = OPERATORS[operator].operands
    if not OPERATORS[operator].elementwise:
        raise BadInput(f"a kernel cannot stand in for {operator}: it is not elementwise.")
    step = Step(operator=operator, inputs=operands, outputs=("y",))
    with suppress(BadInput):
        graph = resolve_steps(dict.fromkeys(operands, _VECTOR), [step], step.outputs)
        if len(operands) <= 2 and graph.types["y"] == _VECTOR:
            return graph.steps[0]
    raise BadInput(
        f"a kernel cannot stand in for {operator}: it is no function of one or two floats to a float."
    )
