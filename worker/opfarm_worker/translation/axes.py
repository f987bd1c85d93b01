"""What several translations need to know of an axis, or of an order of axes."""

from collections.abc import Sequence


def with_last(axes: Sequence[int], rank: int) -> list[int]:
    """The order of all axes in which these come last."""
    return [*(axis for axis in range(rank) if axis not in axes), *axes]


def has_ties(source: int, target: int) -> bool:
    """Whether resizing an axis puts a sample midway between two elements.

    That is where `(i + 0.5) * source / target` is whole, and so if the source has more factors of two.
    """
    return source & -source > target & -target
