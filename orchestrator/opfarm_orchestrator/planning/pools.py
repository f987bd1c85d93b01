"""Which targets are so alike that they may share one column, and with it the work.

Machines that look identical may not be, so a pool's pass holds only for the member that measured it. An
exhaustive case is spread over the members, and its pass holds for none of them alone.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from opfarm_results.records.records import POOL, Target
from opfarm_results.text import listed
from opfarm_worker.protocol.inventory import GUEST, KERNEL, slug

_MOST_NAMED = 4


@dataclass(frozen=True)
class Pooling:
    targets: tuple[Target, ...]
    """Each pool stands where its first member stood."""
    pools: dict[str, tuple[Target, ...]]
    notes: tuple[str, ...] = ()


def pooled(targets: Sequence[Target], machines: Mapping[str, Mapping[str, str]]) -> Pooling:
    """`machines` has, by worker id, the dimensions that all of a worker's targets share."""
    twins: defaultdict[str, list[Target]] = defaultdict(list)
    for target in targets:
        # A guest's page cannot tell its processor or its driver, so equal dimensions would prove little.
        twins[target.id if GUEST in target.dimensions else _likeness(target)].append(target)
    columns, pools = [], {}
    for likeness, members in twins.items():
        column = members[0]
        if len(members) > 1:
            column = _pool(column, likeness, machines[column.worker_id])
            pools[column.id] = tuple(members)
        columns.append(column)
    return Pooling(tuple(columns), pools, tuple(_notes(list(twins.values()))))


def _likeness(target: Target) -> str:
    return _digest(target.spec, target.device, target.device_name, target.dimensions, target.files)


def _pool(member: Target, likeness: str, machine: Mapping[str, str]) -> Target:
    """Nothing in it depends on who the members are, so that pooled runs merge."""
    names = {
        "id": f"{POOL}/{slug(member.spec)}/{likeness[:12]}",
        "worker": POOL,
        "worker_id": f"{POOL}-{_digest(dict(machine))[:12]}",
    }
    return member.model_copy(update=names)


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _notes(groups: Sequence[Sequence[Target]]) -> Iterator[str]:
    pools: defaultdict[str, list[str]] = defaultdict(list)
    kinds: defaultdict[str, list[Sequence[Target]]] = defaultdict(list)
    guests = set()
    for group in groups:
        if GUEST in group[0].dimensions:
            guests.add(group[0].dimensions[GUEST])
            continue
        kinds[_name(group[0])].append(group)
        if len(group) > 1:
            pools[_workers(group)].append(_name(group[0]))
    for workers, names in pools.items():
        yield f"Pooled {_some(names)} over {workers}."
    apart: defaultdict[str, list[str]] = defaultdict(list)
    for name, kind in kinds.items():
        for why in _differences(kind):
            apart[why].append(name)
    for why, names in list(apart.items())[:_MOST_NAMED]:
        yield f"Not pooled: {_some(names)} {why}."
    if len(apart) > _MOST_NAMED:
        yield f"{len(apart) - _MOST_NAMED:,} more differences keep targets apart. See `opfarm devices`."
    if guests:
        yield f"Not pooled: guests ({_some(sorted(guests))}), whose hardware a page cannot tell."
    if not (pools or apart):
        yield "Nothing to pool: no two workers of this run have the same backend."


def _differences(groups: Sequence[Sequence[Target]]) -> Iterator[str]:
    """Sets each group of one spec against the largest, which is what its owner would have it join."""
    largest = max(groups, key=len)
    theirs, workers = _facts(largest[0]), {target.worker_id for target in largest}
    for group in groups:
        if not workers.issuperset(target.worker_id for target in group):
            ours = _facts(group[0])
            differing = [
                f"{key} ({ours.get(key) or 'none'}, not {theirs.get(key) or 'none'})"
                for key in sorted(ours | theirs)
                if ours.get(key) != theirs.get(key)
            ]
            yield f"on {_workers(group)} differs from {_workers(largest)} in {_some(differing)}"


def _facts(target: Target) -> dict[str, str]:
    files = {f"{role} file": digest[:8] for role, digest in target.files.items()}
    return target.dimensions | files | {"device": target.device, "device name": target.device_name}


def _name(target: Target) -> str:
    return f"{target.spec} {target.dimensions.get(KERNEL, '')}".strip()


def _workers(group: Sequence[Target]) -> str:
    return _some([target.worker for target in group])


def _some(names: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(names)), _MOST_NAMED)
