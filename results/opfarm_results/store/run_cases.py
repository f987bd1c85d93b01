"""A stored run's whole cases, by their position in the run."""

from bisect import bisect_right
from functools import lru_cache, partial
from itertools import accumulate

from opfarm_results.store import Store
from opfarm_suites.cases.case import Case


class RunCases:
    """Shards are unpacked when first needed, and the latest few are kept."""

    def __init__(self, store: Store, run_id: str) -> None:
        self.starts = (0, *accumulate(store.shard_sizes(run_id)))
        """The position of each shard's first case, and last the number of cases."""
        self._shard = lru_cache(maxsize=32)(partial(store.shard, run_id))

    def at(self, position: int) -> Case:
        shard = bisect_right(self.starts, position) - 1
        return self._shard(shard)[position - self.starts[shard]]
