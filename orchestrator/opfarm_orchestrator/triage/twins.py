"""Near-twins of a case: each differs in one thing that a kernel cache's key may have left out."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.axes import axes_of, resized
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.tensor import DType

MAX_TWINS = 8
_SMALL_SIZE = 2


def with_twins(case: Case) -> list[Unit]:
    """The case alone and then all twins after it, and the case after each twin."""
    twins = dict(islice(_twins(case), MAX_TWINS))
    units = [(case, *(twin.but(id=f"{case.id}/{name}/after-the-case") for name, twin in twins.items()))]
    for name, twin in twins.items():
        units.append((twin.but(id=f"{case.id}/{name}/alone"), case.but(id=f"{case.id}/{name}/then-the-case")))
    return [tuple(member.but(sequence=unit[0].id) for member in unit) for unit in units]


def _twins(case: Case) -> Iterator[tuple[str, Case]]:
    seen = {case.digest}
    for name, twin in (*_other_sizes(case), *_other_flags(case), *_other_types(case)):
        with suppress(BadInput):
            resolve(twin)
            if twin.digest not in seen:
                seen.add(twin.digest)
                yield name, twin


def _other_sizes(case: Case) -> Iterator[tuple[str, Case]]:
    for axis in axes_of((case,)):
        # The smallest that is valid, but for 1, for which libraries have kernels of their own.
        sizes = (size for size in range(_SMALL_SIZE, _SMALL_SIZE + 16) if size != axis.size)
        if twin := next(filter(None, (resized((case,), axis, size) for size in sizes)), None):
            shapes = ("x".join(map(str, tensor.shape)) for tensor in twin[0].inputs.values())
            yield "-".join(("twin", *shapes)), twin[0]


def _other_flags(case: Case) -> Iterator[tuple[str, Case]]:
    (step,) = case.steps
    for name, value in resolve(case).steps[0].options.items():
        if isinstance(value, bool):
            flipped = step.model_copy(update={"options": step.options | {name: not value}})
            yield f"twin-{name}-{str(not value).lower()}", case.but(steps=(flipped,))


def _other_types(case: Case) -> Iterator[tuple[str, Case]]:
    other = DType.INT32 if case.dtype is DType.FLOAT32 else DType.FLOAT32
    inputs = {
        name: Tensor(dtype=other, shape=x.shape, recipe=Ramp(start=1, period=7))
        if x.dtype is case.dtype
        else x
        for name, x in case.inputs.items()
    }
    yield f"twin-{other}", case.but(inputs=inputs, dtype=other)
