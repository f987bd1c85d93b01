"""The columns of a matrix, and the fewest words that tell them apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opfarm_results.records import float16
from opfarm_results.records.records import Target
from opfarm_results.text import listed, printable, shorten
from opfarm_suites.tensor import Array

_PART_LENGTH = 48


@dataclass(frozen=True)
class Column:
    id: str
    """The target's id, with a suffix where a merge holds that target under several sets of dimensions."""
    target: Target
    heading: tuple[str, ...]
    """Its printable parts are the backend, and whichever of variant, device, options and worker it has."""

    @property
    def label(self) -> str:
        return " ".join(self.heading)

    @property
    def software(self) -> bool:
        return self.target.dimensions.get("software") == "true"

    @property
    def device(self) -> tuple[str, str]:
        return self.target.worker_id, self.target.device


def columns_of(targets: Sequence[Target]) -> tuple[Column, ...]:
    """Makes a column of each target. Their identities must differ."""
    several_workers = len({target.worker_id for target in targets}) > 1
    modes = Counter(map(float16.family, targets))
    headings = [_heading(target, several_workers, modes[float16.family(target)] > 1) for target in targets]
    for tell_apart in (_by_dimension, _by_dimension, _by_identity):
        _break_ties(targets, headings, tell_apart)
    uses = Counter(target.id for target in targets)
    return tuple(
        Column(target.id if uses[target.id] == 1 else f"{target.id}~{target.identity[:8]}", target, heading)
        for target, heading in zip(targets, headings, strict=True)
    )


def named(columns: Sequence[Column], indices: Array) -> str:
    """Names some of the columns in a few words. An index may repeat."""
    labels = [columns[index].label for index in np.unique(indices).tolist()]
    return f"all {len(labels)} targets" if 2 < len(labels) == len(columns) else listed(labels, 3)


def _heading(target: Target, several_workers: bool, several_modes: bool) -> tuple[str, ...]:
    head, *options = target.spec.split(",")
    name, _, variant = head.partition(":")
    mode = target.dimensions.get(float16.OPTION)
    if several_modes and mode and not any(map(float16.is_option, options)):
        options.append(f"{float16.OPTION}={mode}")  # A spec leaves its default out.
    kernel = target.dimensions.get("kernel", "")
    parts = [name or target.backend, variant, target.device_name, *options]
    parts += ["" if kernel in target.spec else kernel, target.worker if several_workers else ""]
    return tuple(_part(part) for part in parts if part)


def _part(text: str) -> str:
    return shorten(printable(text), _PART_LENGTH)


def _break_ties(
    targets: Sequence[Target],
    headings: list[tuple[str, ...]],
    tell_apart: Callable[[list[Target]], list[str]],
) -> None:
    ties = defaultdict(list)
    for index, heading in enumerate(headings):
        ties[" ".join(heading)].append(index)
    for tie in ties.values():
        if len(tie) > 1:
            for index, part in zip(tie, tell_apart([targets[i] for i in tie]), strict=False):
                headings[index] += (part,)


def _by_dimension(targets: list[Target]) -> list[str]:
    """The dimension that separates the most of them in the fewest characters, such as the driver."""
    keys = sorted({key for target in targets for key in target.dimensions})
    choices = [[_part(f"{key}={target.dimensions.get(key, '')}") for target in targets] for key in keys]
    telling = [parts for parts in choices if len(set(parts)) > 1]
    return min(telling, key=lambda parts: (-len(set(parts)), sum(map(len, parts))), default=[])


def _by_identity(targets: list[Target]) -> list[str]:
    return [target.identity[:8] for target in targets]
