"""`ties`: a wrong rule for ties, or truncation where rounding is due."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Bits, Planted, Ramp
from opfarm_suites.generators.notation.draft import both_signs, case, literal, with_neighbours
from opfarm_suites.generators.notation.groups import COMPARISONS, ROUNDING, typed
from opfarm_suites.operators import samples
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import BF16, F16, F32, I32, WEBNN_INTEGERS, spell
from opfarm_suites.tensor import DType


def halves() -> Iterator[Case]:
    small = [whole + part for whole in (0, 1, 2, 3, 4, 5, 100, 101) for part in (0.5, 1)]
    for dtype in FLOATS:
        # Adding 0.5 and taking the floor goes wrong where the sum itself is rounded.
        last = samples.whole_limit(dtype) // 2
        x = with_neighbours(dtype, both_signs([*small, last - 1.5, last - 0.5, last + 1, 2 * last]))
        for operator in ROUNDING:
            yield case("ties-halves", dtype, call(operator, x))
        for target in WEBNN_INTEGERS:
            x = with_neighbours(dtype, both_signs(small) if samples.is_signed(target) else small)
            yield case(f"ties-to-{target}", dtype, call("cast", x, dataType=str(target)))
        # Rounding after the zero point is added differs only where that is odd.
        for target, zero in product((DType.INT8, DType.UINT8), (8, 9)):
            x = with_neighbours(dtype, [value / 4 for value in both_signs([*small, 300])])
            result = call("quantizeLinear", x, literal(dtype, [[0.25]]), literal(target, [[zero]]))
            yield case(spell("ties-to", target, zero=zero), dtype, result, exact=True)


def narrowing() -> Iterator[Case]:
    """Values midway between two of the narrower type's, and on either side of midway."""
    for side, offset in {"below": -1, "at": 0, "above": 1}.items():
        x = Operand((2048,), Bits(start=0x3F801000 + offset, step=0x2000))
        yield case(f"ties-{side}-float16", F32, call("cast", x, dataType=str(F16)))
        x = Operand((64,), Ramp(start=2**26 + 4 + offset, step=8))
        yield case(f"ties-{side}-float32", I32, call("cast", x, dataType=str(F32)))
        x = Operand((256,), Bits(start=0x3F808000 + offset, step=0x10000))
        yield case(f"ties-{side}-bfloat16", F32, call("cast", x, dataType=str(BF16)))
        x = Operand((256,), Bits(start=0x3C04 + offset, step=8))
        yield case(f"ties-{side}-bfloat16", F16, call("cast", x, dataType=str(BF16)))
        x = Operand((64,), Ramp(start=2**12 + 16 + offset, step=32))
        yield case(f"ties-{side}-bfloat16", I32, call("cast", x, dataType=str(BF16)))
        # By way of float32 these are rounded twice, the first time onto the tie.
        x = Operand((64,), Ramp(start=2**30 + 2**22 + offset, step=2**23))
        yield case(f"ties-{side}-bfloat16-large", I32, call("cast", x, dataType=str(BF16)))


def neighbours() -> Iterator[Case]:
    for operator, dtype in typed((*COMPARISONS, "max", "min"), FLOATS):
        values = both_signs([0.001, 0.1, 1, 3, 1000])
        middles = literal(dtype, np.array(values).reshape(-1, 1))
        yield case("ties-neighbours", dtype, call(operator, with_neighbours(dtype, values), middles))


def equal_extremes() -> Iterator[Case]:
    """The extreme value stands on both sides of a border between lanes or workgroups."""
    for operator, dtype in typed(("argMax", "argMin", "reduceMax", "reduceMin"), (F32, I32)):
        for border in (1, 4, 32, 64, 256):
            extreme = 9 if operator.endswith("Max") else -9
            x = Operand(
                (300,), Planted(base=samples.whole(-5, 5), at=(border - 1, border), values=(extreme,))
            )
            result = call(operator, x, axis=0) if operator.startswith("arg") else call(operator, x)
            yield case(spell("ties-border", border), dtype, result)


def resize_ratios() -> Iterator[Case]:
    """Many of these put a sample exactly between two pixels, at a coordinate that no float holds."""
    for mode, height, width in product(
        ("nearest-neighbor", "linear"), (2, 3, 6, 10, 14), (1, 5, 7, 9, 21, 41)
    ):
        x = Operand((1, 1, height, width), Ramp(start=1, period=2039))
        yield case(
            spell("ties", mode, (height, width)), F32, call("resample2d", x, mode=mode, sizes=(width, height))
        )


def tied_ratios() -> Iterator[Case]:
    """Each small ratio that has a tie, which is an even number of pixels over an odd one.

    Which of them a float gets wrong depends on how the coordinate is computed.
    """
    ratios = [pair for pair in product(range(2, 33, 2), range(3, 33, 2)) if math.gcd(*pair) == 1]
    for (height, rows), (width, columns) in zip(ratios[::2], ratios[1::2] + ratios[:1], strict=False):
        x = Operand((1, 1, height, width), Ramp(start=1, period=2039))
        variant = spell("ties-ratios", (height, width), "to", (rows, columns))
        yield case(variant, F32, call("resample2d", x, sizes=(rows, columns)))
