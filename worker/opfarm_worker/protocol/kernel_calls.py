"""Which calls of its operator a user's kernel takes. A run's plan and a backend's session both go by this."""

from opfarm_suites.graph import Step
from opfarm_suites.tensor import DType
from opfarm_worker.backend import Float16Mode


def why_unserved(call: Step, step: Step, dtype: DType, float16: str) -> str | None:
    """Why the kernel for `call` cannot compute a resolved step, in words that follow the kernel's name."""
    if dtype not in (DType.FLOAT32, DType.FLOAT16):
        return f"takes float32, not {dtype}"
    if dtype is DType.FLOAT16 and float16 != Float16Mode.FLOAT32:
        return f"takes float32, and this target has float16={float16}"
    if step.options != call.options:
        defaults = ", ".join(f"{key}={value}" for key, value in call.options.items())
        return f"stands for {call.operator} with its default options only: {defaults}"
    return None
