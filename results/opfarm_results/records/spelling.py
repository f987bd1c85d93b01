"""Values as reports write them."""

import math
from typing import Literal, TypeAlias

import numpy as np

from opfarm_results.records.measurement import Scalar
from opfarm_suites.dtypes import format_of

Number: TypeAlias = int | float | Literal["NaN", "Infinity", "-Infinity", "-0"]

_SPELLINGS: dict[str, Number] = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity", "-0.0": "-0"}


def number(scalar: Scalar) -> int | float:
    """The value, as the shortest decimal that names it among float32s. Whole numbers stay exact."""
    value = scalar.value
    if isinstance(value, int) or (value.is_integer() and abs(value) < 1e16):
        return value
    return float(str(np.float32(value)))


def strict(value: int | float) -> Number:
    """What strict JSON cannot hold, or what its readers would lose, becomes a string."""
    if isinstance(value, int) or (math.isfinite(value) and (value or math.copysign(1, value) > 0)):
        return value
    return _SPELLINGS[repr(value)]


def show(scalar: Scalar) -> str:
    return str(strict(number(scalar))).removesuffix(".0")


def hex_bits(scalar: Scalar) -> str:
    return f"0x{scalar.bits:0{format_of(scalar.dtype.numpy).width // 4}x}"
