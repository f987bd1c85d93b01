"""`numpy.save` writes an array of a type that numpy lacks, such as bfloat16, as bytes without its name."""

from typing import Any

import numpy as np

from opfarm_suites.dtypes import Array, format_of
from opfarm_suites.errors import BadInput

_ADDED = 2
"""What `isbuiltin` is for a type that a package has added to numpy."""


def is_nameless(array: Array) -> bool:
    return array.dtype in (np.dtype("V1"), np.dtype("V2"))


def named(array: Array, stated: np.dtype[Any] | None) -> Array:
    """The bytes as the type that the case or the model states, if that can have been saved so."""
    if stated is None or stated.isbuiltin != _ADDED or np.dtype(f"V{format_of(stated).size}") != array.dtype:
        advice = "State their dtype, or save them" if stated is None else f"They are not {stated}. Save them"
        raise BadInput(
            "holds bytes without a type's name, as numpy.save writes bfloat16, float8 and 4-bit values. "
            f"{advice} as float32."
        )
    return np.array(array, order="C").view(stated)
