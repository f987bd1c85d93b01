"""Sizes around those at which kernels change path: 1, vector widths, tiles, and a device's limits."""

from enum import Enum, auto

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.tensor import Shape


class Scale(Enum):
    TINY = auto()
    VECTORS = auto()
    TILES = auto()
    LIMIT = auto()
    """One axis outgrows a texture, a 16-bit counter or a dispatch, and the others are tiny."""


SCALES = {Scale.TINY: 18, Scale.VECTORS: 46, Scale.TILES: 30, Scale.LIMIT: 6}
TAME_SCALES = {Scale.TINY: 1, Scale.VECTORS: 1}

USUAL_LIMIT = 65536
"""Only an operator that does little for each element is drawn beyond this limit."""
DISPATCH_LIMIT = 65535 * 64
_LIMITS = {2048: 40, 4096: 30, 8192: 30, 16384: 40, 32768: 30, USUAL_LIMIT: 80, DISPATCH_LIMIT: 4, 2**24: 1}


def draw_sizes(dice: Dice, count: int, scale: Scale, room: int, limit: int = USUAL_LIMIT) -> Shape:
    """Each is drawn on its own, and their product is within `room`, unless one is at a limit."""
    if scale is Scale.LIMIT and count:
        long = dice.weighted({size: weight for size, weight in _LIMITS.items() if size <= limit})
        others = _within(
            dice, [dice.between(1, 3) for _ in range(count - 1)], 6 if long <= USUAL_LIMIT else 1
        )
        return tuple(dice.shuffled([long + dice.pick((-1, 0, 1, 1, 3, 4)), *others]))
    if scale is Scale.TINY:
        return tuple(_within(dice, [dice.between(1, 4) for _ in range(count)], room))
    sizes = [_around_vectors(dice) for _ in range(count)]
    if scale is Scale.TILES and count:
        sizes[0] = _around_tiles(dice)
        sizes[1:] = [_around_tiles(dice) if dice.chance(0.25) else size for size in sizes[1:]]
    return tuple(dice.shuffled(_within(dice, sizes, room)))


def _around_vectors(dice: Dice) -> int:
    roll = dice.below(100)
    if roll < 20:
        return 1
    if roll < 55:
        return dice.between(2, 7)
    if roll < 85:
        return dice.pick((4, 8, 8, 16, 16, 32)) + dice.pick((-1, 0, 0, 1))
    return dice.between(9, 40)


def _around_tiles(dice: Dice) -> int:
    roll = dice.below(100)
    if roll < 55:
        return dice.pick((32, 32, 64, 64, 64, 128, 128, 256, 256, 512, 1024)) + dice.pick((-1, 0, 1))
    if roll < 70:
        return 8 * dice.between(3, 24)
    return dice.between(33, dice.pick((100, 300, 1500)))


def _within(dice: Dice, sizes: list[int], room: int) -> list[int]:
    """A size that does not fit beside those before it gives way to a small one."""
    kept = []
    for size in sizes:
        kept.append(size if size <= room else dice.between(1, min(room, 8)))
        room //= kept[-1]
    return kept


def divisors(size: int) -> list[int]:
    """All that are at most 64, and the size itself."""
    return [*(each for each in range(1, min(size, 65)) if size % each == 0), size]


def broadcast_from(dice: Dice, shape: Shape) -> Shape:
    """A shape that broadcasts to this one: the same, a scalar, one axis alone, or any mixture."""
    roll = dice.below(100)
    if roll < 35 or not shape:
        return shape
    if roll < 50:
        return (1,) * dice.pick((0, 0, 1, len(shape)))
    if roll < 70:
        axis = dice.pick((len(shape) - 1, dice.below(len(shape))))
        sizes = tuple(size if each == axis else 1 for each, size in enumerate(shape))
        return sizes[dice.pick((0, axis)) :]
    sizes = tuple(dice.pick((1, size)) for size in shape)
    return sizes[dice.pick((0, dice.below(len(shape)))) :]
