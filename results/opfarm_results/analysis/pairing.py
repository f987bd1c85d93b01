"""Which target of one run stands for which of another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from opfarm_results.matrix.columns import Column
from opfarm_results.records.records import Target


def _kind_of_target(target: Target) -> tuple[str, ...]:
    return target.backend, target.dimensions.get("variant", ""), target.dimensions.get("kernel", "")


def _options(target: Target) -> str:
    return target.spec.partition(",")[2]


# From the same target to ever looser likenesses: another version, other options, another machine.
_LIKENESSES: tuple[Callable[[Target], Hashable], ...] = (
    lambda t: t.id,
    lambda t: (t.worker_id, t.device, _kind_of_target(t), _options(t)),
    lambda t: (t.worker_id, t.device, _kind_of_target(t)),
    lambda t: (t.worker, t.device, _kind_of_target(t), _options(t)),
    lambda t: (t.device, _kind_of_target(t), _options(t)),
)


def paired_columns(old: Sequence[Column], new: Sequence[Column]) -> list[tuple[int, int]]:
    """Pairs columns where a likeness leaves no choice. Two runs of one target each are always a pair."""
    if len(old) == len(new) == 1:
        return [(0, 0)]
    free = (set(range(len(old))), set(range(len(new))))
    pairs = []
    for likeness in _LIKENESSES:
        alike: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, columns in enumerate((old, new)):
            for index in free[side]:
                alike[likeness(columns[index].target)][side].append(index)
        for then, now in alike.values():
            if len(then) == len(now) == 1:
                pairs.append((then[0], now[0]))
                free[0].remove(then[0])
                free[1].remove(now[0])
    return sorted(pairs, key=lambda pair: pair[1])
