"""Which calls of its operator a user's kernel takes. A run's plan and a backend's session both go by this."""

from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import DType
from opfarm_worker.backend import Float16Mode


def why_unserved(call: Step, step: Step, graph: Graph, float16: str) -> str | None:
    """Why the kernel for `call` cannot compute a resolved step, in words that follow the kernel's name."""
    dtype = graph.types[step.outputs[0]].dtype
    if dtype not in (DType.FLOAT32, *FLOATS_16):
        return f"takes float32, not {dtype}"
    if dtype in FLOATS_16 and float16 != Float16Mode.FLOAT32:
        return f"takes float32, and this target has float16={float16}"
    if step.options != call.options:
        defaults = ", ".join(f"{key}={value}" for key, value in call.options.items())
        return f"stands for {call.operator} with its default options only: {defaults}"
    if graph.placements.keys() & step.inputs:
        return "takes only contiguous operands"
    return None
