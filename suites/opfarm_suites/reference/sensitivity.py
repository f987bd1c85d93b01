"""Whether an allowance could fail a wrong output. A pass that any output would earn is no pass."""

import math
from dataclasses import replace

import numpy as np

from opfarm_suites.dtypes import Array, bits_of, float_format, is_float, wide
from opfarm_suites.graph import Graph
from opfarm_suites.numerics.scans import least, root_mean_square, some
from opfarm_suites.numerics.summation import finite_part
from opfarm_suites.operators import definition_of
from opfarm_suites.reference.evaluation import is_elementwise, is_quantized
from opfarm_suites.reference.expected import Allowance, Caveat, Expected, Limit
from opfarm_suites.reference.tightening import is_deep

_MOST_UNJUDGED = 1 / 4
"""The share of a graph's output that may go unjudged. Fewer elements say little about the steps before."""
_NOTHING_PROMISED = "nothing is promised for any element of {name!r}"


def with_blind_spots(expected: Expected, graph: Graph) -> Expected:
    """`graph` is the part of the case that this output depends on."""
    name, values, unspecified = expected.name, expected.values, expected.unspecified
    if unspecified is not None and unspecified.all() and not _has_candidates(expected):
        words = f"WebNN leaves every element of {name!r} open, so no answer could have failed."
        expected = replace(expected, caveats={**expected.caveats, Caveat.NOTHING_SPECIFIED: words})

    builtin = len(graph.steps) == 1 and is_elementwise(graph)
    found = {}
    for allowance, limit in expected.limits.items():
        if allowance is Allowance.DEFAULT or (allowance is Allowance.WGSL and not builtin):
            reason = _blind_spot(name, values, limit, unspecified, graph)
        else:
            reason = _stated_blind_spot(name, values, limit, unspecified)
        if reason:
            found[allowance] = reason
    return replace(expected, blind_spots=found) if found else expected


def _has_candidates(expected: Expected) -> bool:
    """An index that a tie leaves open must still be one of the tied ones."""
    return not is_float(expected.values) and expected.bounds is not None


def _blind_spot(name: str, values: Array, limit: Limit, unspecified: Array | None, graph: Graph) -> str:
    """For a limit that opfarm works out: why a gross error would be within it, or "" if it would not."""
    carries_errors = isinstance(limit.absolute, np.ndarray) and (len(graph.steps) > 1 or is_deep(graph))
    if not carries_errors and _first_is_judged(values, limit, unspecified):
        return ""
    size, absolute = _specified(values, limit, unspecified)
    if not size.size:
        return ""
    reason = _wholly_unjudged(name, values, limit, size, absolute)
    if reason or not carries_errors or not some((size > 0) & (size < math.inf)):
        return reason
    jumps = [definition_of(s).jumps or is_quantized(graph.types[s.outputs[0]].dtype) for s in graph.steps]
    if jumps[-1] and is_elementwise(graph) and least(absolute) >= 1:
        return f"one rounding may tip every element of {name!r} to another whole number"
    if not any(jumps) and some(absolute):
        # Padding, and inputs that are only passed on, say nothing about what was computed.
        size, absolute = size[absolute > 0], absolute[absolute > 0]
    return _mostly_unjudged(name, size, absolute)


def blind_spot_of_spread(name: str, values: Array, limit: Limit) -> str:
    """The same for a limit that comes from disturbed runs alone, as that of a model does."""
    size, absolute = _specified(values, limit, None)
    return _wholly_unjudged(name, values, limit, size, absolute) or _mostly_unjudged(name, size, absolute)


def _wholly_unjudged(name: str, values: Array, limit: Limit, size: Array, absolute: Array) -> str:
    if not some(absolute < math.inf):
        return _NOTHING_PROMISED.format(name=name)
    if not some(size) and least(absolute) >= 0.5:
        return f"{name!r} is all zeros, and rounding may change each of them by 0.5 or more"

    sized = (size > 0) & (size < math.inf)
    if not some(sized):
        return ""
    judged = sized & (size > absolute) & (_steps_to_double(size, values) > limit.ulp)
    if not some(judged):
        return f"{name!r} would pass if it were doubled, since rounding may change it by as much"
    return ""


def _mostly_unjudged(name: str, size: Array, absolute: Array) -> str:
    usual = root_mean_square(finite_part(size))
    unjudged = int(np.count_nonzero(absolute >= np.fmax(size, usual)))
    if not usual or unjudged <= _MOST_UNJUDGED * size.size:
        return ""
    return f"rounding may change {unjudged:,} of {size.size:,} elements of {name!r} by more than their size"


def _stated_blind_spot(name: str, values: Array, limit: Limit, unspecified: Array | None) -> str:
    """For a limit that a standard or a file states, which may well mean that a result be merely small."""
    if _first_is_judged(values, limit, unspecified):
        return ""
    size, absolute = _specified(values, limit, unspecified)
    if size.size and not some(absolute < math.inf):
        return _NOTHING_PROMISED.format(name=name)
    if not is_float(values):
        return ""
    normal = size[size >= float_format(values.dtype).smallest_normal].astype(values.dtype)
    if normal.size and int(bits_of(normal).max()) <= limit.ulp:
        return f"{name!r} would pass if it were zero, since the budget is {limit.ulp:,.0f} ULP"
    return ""


def _first_is_judged(values: Array, limit: Limit, unspecified: Array | None) -> bool:
    """One element settles most outputs, at a fraction of the cost of looking at all."""
    if unspecified is not None and unspecified.item(0):
        return False
    absolute = limit.absolute.item(0) if isinstance(limit.absolute, np.ndarray) else limit.absolute
    size = abs(values.item(0))
    if not is_float(values):
        return bool(absolute < math.inf and (max(absolute, limit.ulp) < size or absolute == limit.ulp == 0))
    layout = float_format(values.dtype)
    # Doubling a normal value takes as many steps as a binade has.
    return bool(max(absolute, layout.smallest_normal) < size < math.inf and limit.ulp < 2**layout.mantissa)


def _specified(values: Array, limit: Limit, unspecified: Array | None) -> tuple[Array, Array]:
    """The magnitude and the absolute limit of each element that WebNN specifies."""
    size = abs(wide(values)).reshape(-1)
    absolute = np.broadcast_to(limit.absolute, values.shape).reshape(-1)
    if unspecified is None:
        return size, absolute
    kept = ~unspecified.reshape(-1)
    return size[kept], absolute[kept]


def _steps_to_double(size: Array, values: Array) -> Array:
    if not is_float(values):
        return size
    layout = float_format(values.dtype)
    return np.minimum(size / layout.smallest_subnormal, 2.0**layout.mantissa)
