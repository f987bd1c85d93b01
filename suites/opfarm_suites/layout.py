"""How an input that is not contiguous lies in memory. A layout changes none of its values."""

import math
from enum import StrEnum

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from opfarm_suites.dtypes import Array, bits_of, format_of, is_float
from opfarm_suites.record import Record
from opfarm_suites.tensor import Shape

_INTEGER_POISON = 91
"""It is far from the small numbers that cases use. Four bits keep -5 or 11 of it."""


class Layout(StrEnum):
    TRANSPOSED = "transposed"
    """The last two axes are swapped, as in PyTorch's `x.mT`."""
    STEPPED = "stepped"
    """Every second element of longer rows, as in `x[..., :-1:2]`."""
    EXPANDED = "expanded"
    """Each axis along which the values are equal has the stride 0, as after `x.expand(...)`."""
    CHANNELS_LAST = "channels-last"
    """The second axis is innermost, as in `torch.channels_last`."""
    OFFSET = "offset"
    """It starts one element into its storage, as `x[1:-1]` does."""


NEEDS = {
    Layout.TRANSPOSED: "two last axes that are longer than 1",
    Layout.STEPPED: "a last axis that is longer than 1",
    Layout.EXPANDED: "values that are equal along an axis that is longer than 1",
    Layout.CHANNELS_LAST: "a second axis and a later one that are longer than 1",
}
"""Without these a tensor would be contiguous after all."""


class Placement(Record):
    """Where a tensor's elements lie in a flat storage. All three count elements, not bytes."""

    size: PositiveInt
    offset: NonNegativeInt
    strides: tuple[NonNegativeInt, ...]

    def storage(self, values: Array) -> Array:
        """The flat array that holds the values, and poison in every gap."""
        storage = np.full(self.size, np.array(np.nan if is_float(values) else _INTEGER_POISON), values.dtype)
        self._within(storage, values.shape)[...] = values
        return storage

    def view(self, values: Array) -> Array:
        """The values as a read-only view, whose `base` is the storage."""
        storage = self.storage(values)
        storage.flags.writeable = False
        return self._within(storage, values.shape)

    def _within(self, storage: Array, shape: Shape) -> Array:
        width = format_of(storage.dtype).size
        strides = [stride * width for stride in self.strides]
        return np.ndarray(shape, storage.dtype, storage, self.offset * width, strides)


def place(layout: Layout, values: Array) -> Placement | None:
    """None if the values lack what the layout needs."""
    shape, axes = values.shape, list(range(values.ndim))
    match layout:
        case Layout.OFFSET:
            # One element on, no vector is aligned.
            return Placement(size=values.size + 2, offset=1, strides=_dense(shape, axes))
        case Layout.TRANSPOSED if values.ndim >= 2 and min(shape[-2:]) > 1:
            strides = _dense(shape, [*axes[:-2], axes[-1], axes[-2]])
        case Layout.CHANNELS_LAST if math.prod(shape[2:]) > 1 and shape[1] > 1:
            strides = _dense(shape, [0, *axes[2:], 1])
        case Layout.STEPPED if shape and shape[-1] > 1:
            # The rows have an odd length, so that no one stride runs through them all.
            strides = (*_dense((*shape[:-1], 2 * shape[-1] + 1), axes)[:-1], 2)
        case Layout.EXPANDED if repeated := [axis for axis in axes if _repeats(values, axis)]:
            strides = _dense(shape, [axis for axis in axes if axis not in repeated])
        case _:
            return None
    last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    # A kernel that takes the tensor for contiguous then reads poison, and not memory that isn't there.
    return Placement(size=max(last + 1, values.size), offset=0, strides=strides)


def _dense(shape: Shape, order: list[int]) -> tuple[int, ...]:
    """The strides that store these axes, the last one innermost. Any other axis gets 0."""
    strides = {axis: math.prod(shape[inner] for inner in order[n + 1 :]) for n, axis in enumerate(order)}
    return tuple(strides.get(axis, 0) for axis in range(len(shape)))


def _repeats(values: Array, axis: int) -> bool:
    bits = bits_of(values)
    return values.shape[axis] > 1 and bool((bits == bits.take([0], axis)).all())
