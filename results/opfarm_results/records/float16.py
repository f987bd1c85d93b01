"""How float16 and bfloat16 were computed: what a column says, and what its results say."""

import numpy as np

from opfarm_results.records.records import Target
from opfarm_suites.tensor import Array

OPTION = "float16"
"""The spec option, and the dimension."""

MODES = ("", "float32", "mixed", "native", "other")
"""A mode's position here is stored. The first stands for neither type, or a backend that does not tell."""


def code(mode: str | None) -> int:
    mode = mode or ""
    return MODES.index(mode if mode in MODES else "other")


def stated(target: Target, computed_as: Array) -> int:
    """The target's dimension or, where it has none, the mode of most of its results."""
    if mode := target.dimensions.get(OPTION):
        return code(mode)
    return int(np.bincount(computed_as[computed_as > 0], minlength=1).argmax())


def family(target: Target) -> object:
    """A key that is equal for targets that differ only in their mode."""
    spec = tuple(part for part in target.spec.split(",") if not is_option(part))
    dimensions = frozenset(item for item in target.dimensions.items() if item[0] != OPTION)
    return target.worker_id, target.device, spec, dimensions, frozenset(target.files.items())


def is_option(part: str) -> bool:
    """Whether this part of a spec or of a heading names a mode."""
    return part.startswith(f"{OPTION}=")
