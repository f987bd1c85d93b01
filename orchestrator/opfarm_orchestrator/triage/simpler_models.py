"""A model's case at smaller sizes and on plainer values. This needs the `onnx` package.

As in axes.py, sizes that must change together are found by trying: here the reference is the validator.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage import simpler
from opfarm_orchestrator.triage.axes import Axis, Slot, groups_of
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.models.editing import Editor
from opfarm_suites.tensor import MAX_RANK, Array

_MOST_OPERANDS = 16
"""A case that reads more keeps its sizes, since each try runs all its nodes."""


class ModelEdits:
    """Only a unit's last case is resized. New tensors go on the shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._groups: dict[str, list[tuple[int, tuple[Slot, ...]]]] = {}

    def axes_of(self, unit: Unit) -> list[Axis]:
        if (case := unit[-1]).digest not in self._groups:
            self._groups[case.digest] = list(self._find_groups(case))
        return [Axis(size, slots, (len(unit) - 1,)) for size, slots in self._groups[case.digest]]

    def resized(self, unit: Unit, axis: Axis, size: int, *, tail: bool = False) -> Unit | None:
        editor = Editor(unit[-1], self._shelf)
        case = editor.on(_changed(editor, axis.slots, size, tail), self._shelf)
        return (*unit[:-1], case) if case else None

    def values(self, case: Case, name: str, *, thorough: bool) -> Iterator[Case]:
        """Integers stay, and no zero is brought in: ONNX leaves open what many of those would give."""
        if not (case.model and name in case.inputs and case.inputs[name].dtype.is_float):
            return
        editor = Editor(case, self._shelf)
        if name in case.model.foreign or name not in editor.operands:
            return
        array, dtype = editor.operands[name], case.inputs[name].dtype
        for recipe in simpler.recipes(Tensor.of(array), thorough):
            plain = recipe.make(dtype, array.size).reshape(array.shape)
            if (plain.all() or not array.all()) and (edited := editor.on({name: plain}, self._shelf)):
                yield edited

    def _find_groups(self, case: Case) -> Iterator[tuple[int, tuple[Slot, ...]]]:
        editor = Editor(case, self._shelf)
        if len(editor.operands) > _MOST_OPERANDS:
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            valid = partial(_valid, editor, Shelf(Path(scratch)))
            for size, slots in sorted(_slots(case, editor).items(), reverse=True):
                yield from ((size, group) for group in groups_of(size, slots, valid))


def _slots(case: Case, editor: Editor) -> dict[int, list[Slot]]:
    """The axes of the operands, and then the items of those that may be shapes, such as a Reshape's."""
    shapes = {
        name: x
        for name, x in editor.operands.items()
        if case.inputs[name].constant and x.dtype == np.int64 and x.ndim == 1 and x.size <= 2 * MAX_RANK
    }
    by_size = defaultdict(list)
    for name, array in editor.operands.items():
        for place, size in enumerate(() if name in shapes else array.shape):
            by_size[size].append(Slot(name, place))
    for name, array in shapes.items():
        for place, size in enumerate(array.tolist()):
            if size in by_size:
                by_size[size].append(Slot(name, place, step=0))
    return by_size


def _valid(editor: Editor, shelf: Shelf, slots: Sequence[Slot], size: int) -> bool:
    return editor.on(_changed(editor, slots, size, tail=False), shelf) is not None


def _changed(editor: Editor, slots: Sequence[Slot], size: int, tail: bool) -> dict[str, Array]:
    arrays = dict(editor.operands)
    for name, place, step in slots:
        if step is None:
            kept = np.arange(-size, 0) if tail else np.arange(size)
            arrays[name] = arrays[name].take(kept, place, mode="wrap")
        else:
            arrays[name] = arrays[name].copy()
            arrays[name][place] = size
    # An embedding's table is most of its model, and can only lose rows if its indices follow.
    for node in editor.nodes:
        if node.op_type == "Gather" and (indices := node.input[1]) in arrays and node.input[0] in arrays:
            axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
            if Slot(node.input[0], axis % arrays[node.input[0]].ndim) in slots:
                arrays[indices] = np.asarray(arrays[indices] % size)
    return arrays
