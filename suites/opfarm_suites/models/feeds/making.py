"""Makes up an input's values. They are seeded by its name, and have the same bits on every machine."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from opfarm_suites.cases.recipes import Integers, Uniform
from opfarm_suites.dtypes import Array, DType, format_of
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.feeds.roles import Role
from opfarm_suites.models.feeds.signature import Wanted
from opfarm_suites.models.feeds.sizes import Sizes
from opfarm_suites.models.feeds.uses import Uses
from opfarm_suites.tensor import Shape

_WORDS = np.array(["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog"], object)
_SEQUENCE_LENGTH = 2
_SAMPLE_RATE = 16_000
_MASKED_SCORE = -10_000
_MOST_SETTINGS = 4
"""A vector up to this long is taken for settings, such as a speed or a scale."""
_NEEDING_POSITIVES = {
    ("Sqrt", 0),
    ("Log", 0),
    ("Reciprocal", 0),
    ("Pow", 0),
    ("Div", 1),
    ("BatchNormalization", 4),
}


@dataclass(frozen=True)
class Maker:
    roles: Mapping[str, Role]
    uses: Uses
    sizes: Sizes
    shapes: Mapping[str, Shape]
    """Those of all inputs, given or made."""

    def make(self, wanted: Wanted, fill: Array | None = None) -> Value:
        shape, seed = self.shapes[wanted.name], zlib.crc32(wanted.name.encode())

        def tensor(number: int) -> Array:
            elements = self._elements(wanted, shape, seed + number) if fill is None else fill
            return np.broadcast_to(elements, shape).astype(wanted.dtype, order="C")

        return list(map(tensor, range(_SEQUENCE_LENGTH))) if wanted.sequence else tensor(0)

    def _elements(self, wanted: Wanted, shape: Shape, seed: int) -> Array | int:
        name, role = wanted.name, self.roles[wanted.name]
        if wanted.is_text:
            return np.asarray(_WORDS[_integers(0, len(_WORDS) - 1, shape, seed)], object)
        match role:
            case Role.USE_CACHE:
                return self.sizes.past > 0 or Role.PAST not in self.roles.values()
            case Role.SAMPLE_RATE:
                return _SAMPLE_RATE
            case Role.MASK:
                added = wanted.is_float and self._is_added(name)
                return np.where(_mask(shape), 0, _MASKED_SCORE) if added else _mask(shape)
            case Role.LENGTHS:
                return self._length(name, shape)
            case Role.POSITIONS:
                positions = self.sizes.past + np.arange(shape[-1] if shape else 1).reshape(shape[-1:])
                return positions % (self.uses.rows(name, self.shapes) or 2**31)
            case Role.TOKENS | Role.TOKEN_TYPES:
                rows = self.uses.rows(name, self.shapes) or 2
                return _integers(0, min(rows - 1, int(format_of(wanted.dtype).highest)), shape, seed)
        if wanted.dtype == np.bool_:
            return 1 if math.prod(shape) == 1 else _integers(0, 1, shape, seed)
        if wanted.is_float:
            low, high = self._range(name, shape)
            return Uniform(low=low, high=high, seed=seed).make(DType.FLOAT32, math.prod(shape)).reshape(shape)
        if (held := format_of(wanted.dtype)).width <= 8:
            return _integers(int(held.lowest), int(held.highest), shape, seed)
        if role is Role.IMAGE:
            return _integers(0, 255, shape, seed)
        # One is a valid count, axis and divisor alike.
        return 1 if math.prod(shape) == 1 else _integers(1, 9, shape, seed)

    def _range(self, name: str, shape: Shape) -> tuple[float, float]:
        if self.roles[name] is Role.IMAGE:
            return 0, 1
        if self.roles[name] is Role.AUDIO:
            return -0.5, 0.5
        if len(shape) <= 1 and math.prod(shape) <= _MOST_SETTINGS:
            return 0.75, 1
        return (0.25, 2) if self.uses.operands(name) & _NEEDING_POSITIVES else (-1, 1)

    def _is_added(self, name: str) -> bool:
        """Whether a mask goes onto the scores as it is, and so holds 0 for what is kept."""
        operators = {operator for operator, _ in self.uses.operands(name)}
        return "Add" in operators and operators.isdisjoint({"Sub", "Mul", "Equal", "Where"})

    def _length(self, name: str, shape: Shape) -> int:
        """The whole length of the input that this one describes: the one whose name is most like its own."""
        if "past" in name:
            return self.sizes.past
        others = [
            each
            for each, role in self.roles.items()
            if role is not Role.LENGTHS and len(self.shapes[each]) > 1
        ]
        if not others:
            return 1
        described = max(others, key=lambda each: SequenceMatcher(None, name, each).ratio())
        return self.sizes.length_of(described) + (self.sizes.past if "total" in name else 0)


def _integers(low: int, high: int, shape: Shape, seed: int) -> Array:
    return Integers(low=low, high=high, seed=seed).make(DType.INT64, math.prod(shape)).reshape(shape)


def _mask(shape: Shape) -> Array:
    """Each row has ones and then zeros, and so keeps something whichever of the two means `keep`."""
    if not shape or shape[-1] < 2:
        return np.ones(shape, bool)
    rows = np.arange(math.prod(shape[:-1])).reshape(*shape[:-1], 1)
    zeros = np.maximum(1, shape[-1] * (rows % 3 + 1) // 8)
    kept: Array = np.arange(shape[-1]) < shape[-1] - zeros
    return kept
