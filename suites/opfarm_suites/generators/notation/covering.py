"""Few combinations of options in which any three options still meet in every way."""

from collections.abc import Iterator
from itertools import count, product


def three_way(*levels: int) -> Iterator[tuple[int, ...]]:
    """Rows of one index for each factor, below its number of levels, that hold every triple of indices.

    This is Bush's orthogonal array: over a prime field, any three values of a quadratic determine it, and
    its leading coefficient serves as one value more.
    """
    least = max(*levels, len(levels) - 1, 3)
    prime = next(n for n in count(least) if all(n % divisor for divisor in range(2, n)))
    rows = (
        (a, *((a * x * x + b * x + c) % prime for x in range(len(levels) - 1)))
        for a, b, c in product(range(prime), repeat=3)
    )
    folded = (tuple(value % size for value, size in zip(row, levels, strict=True)) for row in rows)
    yield from dict.fromkeys(folded)
