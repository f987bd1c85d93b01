"""Validates a drawn call, without making its inputs."""

from opfarm_suites.operators.calls import Call, Source
from opfarm_suites.operators.resolve import resolve_step, with_every_output
from opfarm_suites.tensor import DType, TensorType


def results_of(result: Call, dtype: DType) -> list[TensorType]:
    """The type of each output. `dtype` is that of the operands which name none. Raises BadInput."""
    types: dict[str, TensorType] = {}

    def name_of(source: Source, role: str | None) -> str:
        if isinstance(source, Call):
            tensor = results_of(source, dtype)[0]
        else:
            tensor = TensorType(dtype=source.dtype or dtype, shape=source.shape)
        name = f"x{len(types)}"
        types[name] = tensor
        return name

    step = with_every_output(result.as_step("y", name_of))
    resolve_step(step, types)
    return [types[name] for name in step.outputs]
