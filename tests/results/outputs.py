"""Short ways to measure a few values."""

import numpy as np

from opfarm_results.measuring.measure import measure
from opfarm_suites.reference.expected import Allowance, Expected, Limit

TINY = float(np.finfo(np.float32).smallest_normal)
LARGEST = float(np.finfo(np.float32).max)


def after(value, steps, dtype="float32"):
    """The value so many steps further from zero."""
    array = np.array(value, dtype)
    return (array.view(f"i{array.itemsize}") + steps).view(dtype).item()


def measured(expected, actual, dtype="float32", ulp=2, flushed=None, unspecified=None, **more):
    """Every allowance is `ulp`, unless a keyword such as `wgsl=Limit(...)` says otherwise."""
    limits = dict.fromkeys((Allowance.DEFAULT, Allowance.WEBNN, Allowance.WGSL), Limit(ulp))
    limits |= {allowance: more.pop(allowance.value) for allowance in Allowance if allowance.value in more}
    output = Expected(
        "y",
        np.array(expected, dtype),
        limits,
        flushed=None if flushed is None else np.array(flushed, dtype),
        unspecified=None if unspecified is None else np.array(unspecified),
        **more,
    )
    return measure([output], {"y": np.array(actual, dtype)})
