"""`integers`: integers pass through a float, or through a narrower or wrongly signed integer."""

import math
from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Ramp
from opfarm_suites.dtypes import format_of
from opfarm_suites.generators.notation.draft import both_signs, case, crossed, literal
from opfarm_suites.generators.notation.groups import COMPARISONS, SEARCHES, names, typed
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators.calls import call
from opfarm_suites.operators.samples import F32, WEBNN_INTEGERS, Data, is_signed, largest, whole, whole_limit
from opfarm_suites.tensor import DType

_THRESHOLDS = {"2e11": 2**11, "2e24": 2**24, "2e32": 2**32, "2e53": 2**53}
"""Where float16, float32, a 32-bit word and float64 stop holding every integer."""
_COLUMNS = 3
_SELECTING = (*COMPARISONS, *SEARCHES, *names("abs neg relu sign max min maxPool2d reduceMax reduceMin"))
_SUMMING = names("cumulativeSum reduceL1 reduceSum")


def _levels(dtype: DType) -> Iterator[tuple[str, int]]:
    """Magnitudes with a little room above them, by name."""
    top = whole_limit(dtype)
    yield from ((name, level) for name, level in _THRESHOLDS.items() if level * 4 < top)
    yield "max", top - 15


def past_thresholds() -> Iterator[Case]:
    for operator, dtype in typed((*_SELECTING, *_SUMMING, *names("add sub mul div prelu")), WEBNN_INTEGERS):
        for name, level in _levels(dtype):
            if name == "max" and operator in (*_SUMMING, "mul", "prelu"):
                level = level // _COLUMNS - 4
            # Seven neighbours, out of order in most rows, differ only in the bits that a float drops.
            runs = {name: Ramp(start=level + 1, period=7)}
            if is_signed(dtype):
                runs[f"minus-{name}"] = Ramp(start=-level - 1, step=-1, period=7)
            for variant, run in runs.items():
                rest = run.model_copy(update={"period": 5}) if operator in _SELECTING else whole(1, 3)
                yield case(
                    f"integers-{variant}", dtype, typical(operator, dtype, (12, _COLUMNS), Data(run, rest))
                )


def products() -> Iterator[Case]:
    """Factors that a float holds, whose odd product it does not."""
    for operator, dtype in typed(names("mul pow reduceProduct reduceSumSquare"), WEBNN_INTEGERS):
        for name, level in _levels(dtype):
            root = math.isqrt(level // 2) - 6 if name == "max" else math.isqrt(level)
            factors = whole(root + 1, root + 6)
            data = Data(factors, whole(2, 2) if operator == "pow" else factors)
            yield case(f"integers-product-{name}", dtype, typical(operator, dtype, (16, 2), data))


def type_limits() -> Iterator[Case]:
    for operator, dtype in typed((*COMPARISONS, "max", "min"), WEBNN_INTEGERS):
        low, high = int(format_of(dtype.numpy).lowest), whole_limit(dtype)
        values = sorted({low, low + 1, low // 2, 0, 1, high // 2, high // 2 + 1, high - 1, high})
        yield case("integers-limits", dtype, call(operator, *crossed(dtype, values, values)))
    for dtype in WEBNN_INTEGERS:
        high = whole_limit(dtype)
        sizes = [1, 2, 3, 7, 100, high // 2 + 1, high]
        operands = both_signs(sizes) if is_signed(dtype) else sizes
        yield case("integers-signs", dtype, call("div", *crossed(dtype, [0, *operands], operands)))


def options_and_casts() -> Iterator[Case]:
    for dtype in WEBNN_INTEGERS:
        for name, level in _levels(dtype):
            x = literal(dtype, range(level, level + 9))
            variant = f"integers-{name}"
            yield case(variant, dtype, call("clamp", x, minValue=level + 1, maxValue=level + 5))
            yield case(
                variant, dtype, call("pad", x, beginningPadding=(1,), endingPadding=(2,), value=level + 9)
            )
            for target in (F32, *WEBNN_INTEGERS):
                if target != dtype and level + 9 <= largest(target):
                    yield case(f"{variant}-to-{target}", dtype, call("cast", x, dataType=str(target)))
