"""`range`: input and answer fit the type, but an inner exp, square, cube or reciprocal does not."""

from collections.abc import Iterator
from itertools import permutations, product

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Bits, LogUniform, Scaled
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.generators.notation.draft import both_signs, case, every_value
from opfarm_suites.generators.notation.groups import ARITHMETIC, UNARY, names, typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical, unary
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import BF16, F16, F32, Data, largest, magnitudes, spell, uniform

# Around the float32 arguments at which an inner result leaves the range. A wrong band can be under 1 wide.
_BANDS = {
    "half-log-max": (42, 47),
    "log-max": (85, 92),
    "log-least": (100, 106),
    "cbrt-max": (3e12, 2e13),
    "sqrt-max": (9e18, 4e19),
    "max": (8e37, largest(F32)),
}
_EXPONENTS = {**dict.fromkeys((F32, BF16), (-100, -70, -40, 40, 62, 70, 100)), F16: (-12, -8, 6, 8, 12)}


def every_16_bit_float() -> Iterator[Case]:
    for dtype in FLOATS_16:
        for name, x in every_value(dtype).items():
            for operator, _ in typed(UNARY, [dtype]):
                yield case(f"range-every-{name}", dtype, unary(operator, dtype, x))
            yield case(f"range-every-{name}", dtype, call("cast", x, dataType=str(F32)))


def between_float_types() -> Iterator[Case]:
    """One 16-bit type has more range and the other more digits, and float32 ends just past bfloat16."""
    for (source, target), name in product(permutations(FLOATS_16), ("positive", "negative")):
        x = every_value(source)[name]
        yield case(f"range-to-{target}-{name}", source, call("cast", x, dataType=str(target)))
    x = Operand((512,), magnitudes(0.99 * largest(BF16), largest(F32)))
    yield case("range-to-bfloat16-near-max", F32, call("cast", x, dataType=str(BF16)))


def every_exponent() -> Iterator[Case]:
    step = 0x3FFF1  # Odd, so that the 32 or so mantissas of one binade differ from those of the next.
    for operator, dtype in typed(UNARY, [F32]):
        for name, start in {"positive": 0, "negative": 0x80000000}.items():
            x = Operand((0x7F800000 // step,), Bits(start=start, step=step))
            yield case(f"range-exponents-{name}", dtype, unary(operator, dtype, x))
        # Past 100, exp gives infinity or so few subnormal steps that its budget covers any of them.
        bands = _BANDS | {"log-least": (96, 106)} if operator == "exp" else _BANDS
        for name, band in bands.items():
            yield case(
                f"range-near-{name}", dtype, unary(operator, dtype, Operand((1024,), magnitudes(*band)))
            )


def pairs() -> Iterator[Case]:
    for operator, dtype in typed(ARITHMETIC, FLOATS):
        top = largest(dtype)
        for name, low in {"wide": 4 / top, "near-max": top / 8}.items():
            data = Data.all(magnitudes(low, top))
            if operator == "pow":
                data = Data(LogUniform(low=low, high=top), uniform(-1, 1))
            yield case(f"range-{name}", dtype, typical(operator, dtype, (64, 64), data))


def rescaled_norms() -> Iterator[Case]:
    operators = names("reduceL2 l2Pool2d layerNormalization instanceNormalization reduceMean reduceLogSum")
    for operator, dtype in typed(operators):
        data = ordinary_data(operator, dtype)
        for exponent in _EXPONENTS[dtype]:
            scaled = data.led_by(Scaled(base=data.first, exponent=exponent))
            yield case(f"range-times-2e{exponent}", dtype, typical(operator, dtype, (8, 9), scaled))


def large_logits() -> Iterator[Case]:
    for operator, dtype in typed(("softmax", "reduceLogSumExp")):
        for size in (12, 50, 100, 1000, 60000, *(() if dtype == F16 else (1e7, 1e30))):
            rows = {spell("offset", offset): uniform(offset - 4, offset + 4) for offset in both_signs([size])}
            rows[spell("spread", size)] = uniform(-size, size)
            for name, recipe in rows.items():
                yield case(f"range-{name}", dtype, typical(operator, dtype, (16, 9), Data.all(recipe)))
