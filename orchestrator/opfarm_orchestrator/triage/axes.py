"""The sizes in a case that can change, and the case at another size.

No operator is known here. Sizes that must change together, such as a product's inner one, are found by
asking the validator.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Values
from opfarm_suites.dtypes import format_of
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import Shape, TensorType

SMALL = 2**16
"""Up to this many elements, a tensor may become a literal."""
_SIZE_OPTIONS = ("newShape", "sizes", "outputSizes", "windowDimensions", "groups", "hiddenSize", "steps")
_MOST_SLOTS = 8


class Slot(NamedTuple):
    """One number: an axis of an input, or with `step`, an item of an option or of a model's shape operand."""

    name: str
    place: int
    step: int | None = None


@dataclass(frozen=True)
class Axis:
    size: int
    slots: tuple[Slot, ...]
    members: tuple[int, ...]
    """The cases of the unit that have it."""

    def __str__(self) -> str:
        return " and ".join(f"axis {s.place} of {s.name}" for s in self.slots if s.step is None)


def axes_of(unit: Unit) -> list[Axis]:
    """The largest first. Where cases have one alike, it comes for them together and then for each."""
    having = defaultdict(list)
    for member, case in enumerate(unit):
        for size, slots in _slots(case).items():
            for group in groups_of(size, slots, partial(_valid, case)):
                having[size, group].append(member)
    axes = [Axis(size, slots, tuple(members)) for (size, slots), members in having.items()]
    axes += [Axis(a.size, a.slots, (member,)) for a in axes if len(a.members) > 1 for member in a.members]
    return sorted(axes, key=lambda axis: -axis.size)


def resized(unit: Unit, axis: Axis, size: int, *, tail: bool = False) -> Unit | None:
    """It keeps the start of the axis, or its `tail`. None if that is no valid case."""
    cases = list(unit)
    for member in axis.members:
        case = cases[member]
        if not _valid(case, axis.slots, size) or _strands_indices(case, axis, size):
            return None
        shapes, steps = _changed(case, axis.slots, size)
        inputs = {name: fitted(tensor, shapes[name], tail) for name, tensor in case.inputs.items()}
        cases[member] = case.but(inputs=inputs, steps=steps)
    return tuple(cases)


def _slots(case: Case) -> dict[int, list[Slot]]:
    by_size = defaultdict(list)
    for name, tensor in case.inputs.items():
        for place, size in enumerate(tensor.shape):
            by_size[size].append(Slot(name, place))
    for number, step in enumerate(case.steps):
        for name in (name for name in _SIZE_OPTIONS if name in step.options):
            for place, size in enumerate(np.ravel(step.options[name]).tolist()):
                if size in by_size:
                    by_size[size].append(Slot(name, place, number))
    return by_size


def groups_of(
    size: int, slots: Sequence[Slot], valid: Callable[[Sequence[Slot], int], bool]
) -> Iterator[tuple[Slot, ...]]:
    """The smallest sets of slots that can change together. `valid` tries some at another size."""
    if size <= 1:
        return
    # Never 1, to which any one operand could shrink alone by broadcasting.
    others = (size - 1, size // 2) if size > 3 else (size + 1, 2 * size)
    counts = range(1, len(slots) + 1) if len(slots) <= _MOST_SLOTS else (1, 2, len(slots))
    found: list[set[Slot]] = []
    for group in (group for count in counts for group in combinations(slots, count)):
        is_new = group[0].step is None and not any(known.issubset(group) for known in found)
        if is_new and any(valid(group, other) for other in others):
            found.append(set(group))
            yield group


def _changed(case: Case, slots: Sequence[Slot], size: int) -> tuple[dict[str, Shape], tuple[Step, ...]]:
    shapes = {name: tensor.shape for name, tensor in case.inputs.items()}
    steps = list(case.steps)
    for name, place, number in slots:
        if number is None:
            shapes[name] = _with(shapes[name], place, size)
        else:
            step = steps[number]
            value = _with(step.integers(name), place, size) if isinstance(step.options[name], tuple) else size
            steps[number] = step.model_copy(update={"options": step.options | {name: value}})
    return shapes, tuple(steps)


def _with(sizes: Shape, place: int, size: int) -> Shape:
    return (*sizes[:place], size, *sizes[place + 1 :])


def _valid(case: Case, slots: Sequence[Slot], size: int) -> bool:
    shapes, steps = _changed(case, slots, size)
    types = {name: TensorType(dtype=x.dtype, shape=shapes[name]) for name, x in case.inputs.items()}
    try:
        resolve_steps(types, steps, case.outputs)
    except BadInput:
        return False
    return True


def _strands_indices(case: Case, axis: Axis, size: int) -> bool:
    """Indices that fell out of range would test another thing."""
    for step in case.steps:
        indices = case.inputs.get(dict(OPERATORS[step.operator].roles(step)).get("indices", ""))
        if indices and any(slot.name == step.inputs[0] for slot in axis.slots):
            values = indices.make()
            if size < max(int(values.max()) + 1, -int(values.min())) <= axis.size:
                return True
    return False


def fitted(tensor: Tensor, shape: Shape, tail: bool = False) -> Tensor:
    """Values keep their places where they can. A large recipe stays one, so that the case stays short."""
    if shape == tensor.shape:
        return tensor
    recipe = tensor.recipe
    literal = isinstance(recipe, Values) and len(recipe.data) == tensor.nbytes
    filled = isinstance(recipe, Values) and len(recipe.data) == format_of(tensor.dtype.numpy).size
    if not filled and (literal or tensor.size <= SMALL) and all(np.less_equal(shape, tensor.shape)):
        cut = tensor.make()[tuple(slice(-size, None) if tail else slice(size) for size in shape)]
        same = np.array_equal(cut.ravel(), recipe.make(tensor.dtype, cut.size)) and not literal
        recipe = recipe if same else Values.of(cut)
    return tensor.but(shape=shape, recipe=recipe)
