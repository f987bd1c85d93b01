"""What the reference says about one output: the right values, and how far from them is still right."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from opfarm_suites.numerics.scans import greatest
from opfarm_suites.tensor import Array

NUMERICS_VERSION = 2
"""Raised when a reference, an allowance or measuring changes its answers. Results merge only within one."""


class Allowance(StrEnum):
    DEFAULT = "default"
    WEBNN = "webnn"
    WGSL = "wgsl"
    CASE = "case"
    """The tolerance that a case file gives."""


class Caveat(StrEnum):
    """What a reader must know about a case, whichever allowance judges it."""

    ROUNDED_INPUT = "rounded-input"
    """A finite number became infinite or zero in the tested type."""
    NAN_FROM_ROUNDING = "nan-from-rounding"
    """The right answer holds a NaN that such a number caused, so agreeing with it proves nothing."""
    NOTHING_SPECIFIED = "nothing-specified"
    """WebNN leaves every element of the outputs open."""
    NO_REFERENCE = "no-reference"
    """A node of a model has no right answer that opfarm knows of."""
    OUT_OF_RANGE = "out-of-range"
    """Under `--precision`, a node reads or makes a number that the type cannot hold."""


@dataclass(frozen=True)
class Limit:
    """An element is within it when it is within `ulp` steps, or within `absolute`, of the expected value.

    Arrays have the output's shape. An infinite `absolute` means that nothing is promised for that
    element, not even that it is finite.
    """

    ulp: float = 0.0
    absolute: Array | float = 0.0
    if_flushed: Array | float = 0.0
    """So much beyond `absolute`, an error is put down to the flush of a subnormal operand."""


@dataclass(frozen=True)
class Expected:
    name: str
    values: Array
    """The right values, rounded once to the output's type."""
    limits: Mapping[Allowance, Limit]
    operands: tuple[Array, ...] = ()
    """For an elementwise graph, its inputs broadcast to the output's shape."""
    unspecified: Array | None = None
    """True where WebNN leaves the answer open, so that a difference is recorded and does not fail."""
    flushed: Array | None = None
    """The values once subnormal inputs, or inner values, are zeroed. None when there are none."""
    bounds: tuple[Array | float, Array | float] | None = None
    """The closed range that no tolerance excuses leaving, such as clamp's."""
    moved: bool = False
    """The graph only moves data, so every bit must be kept."""
    as_right: Array | None = None
    """The values again, but with the other choice where two are right, as at a tie too near to decide."""
    blind_spots: Mapping[Allowance, str] = field(default_factory=dict)
    """For each allowance that a wrong output would be within, the reason."""
    caveats: Mapping[Caveat, str] = field(default_factory=dict)
    most_rms: float = math.inf
    """For a model whose single elements may be far off: the most that the errors' root mean square may be."""

    @property
    def unbounded(self) -> Array | None:
        """Where WebNN specifies the answer, but rounding may take it anywhere, as it does beside a pole."""
        limit = self.limits.get(Allowance.DEFAULT)
        if limit is None or not isinstance(limit.absolute, np.ndarray) or greatest(limit.absolute) < math.inf:
            return None
        where = np.isinf(limit.absolute) & (True if self.unspecified is None else ~self.unspecified)
        return np.broadcast_to(where, self.values.shape) if where.any() else None
