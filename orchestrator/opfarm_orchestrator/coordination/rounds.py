"""Groups the candidates of a search into rounds, each of which is one trial."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def rounds_of(
    candidates: Iterable[T | None], width: int, share: Callable[[T], float]
) -> Iterator[dict[int, T]]:
    """Candidates by their index, each taken only when its round is due. None stands for one to skip.

    A round is full with `width` of them, or once their shares add up to 1.
    """
    some: dict[int, T] = {}
    for index, candidate in enumerate(candidates):
        if candidate is not None:
            some[index] = candidate
            if len(some) == width or sum(map(share, some.values())) >= 1:
                yield some
                some = {}
    if some:
        yield some
