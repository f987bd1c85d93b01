"""The kinds of fault in the operators that WebNN lacks, where their typical calls cannot bring them out."""

import math
from collections.abc import Iterator
from itertools import product

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted, Ramp, Recipe, Scaled
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.generators.notation.draft import case, filled
from opfarm_suites.generators.notation.groups import names
from opfarm_suites.generators.notation.sampling import exact_data, ordinary_data, typical
from opfarm_suites.operators.calls import Call, Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.extended.attention import attention
from opfarm_suites.operators.extended.integer_product import BYTES, any_bytes
from opfarm_suites.operators.extended.packed_product import packed_product
from opfarm_suites.operators.extended.rotary import rotary
from opfarm_suites.operators.samples import (
    BF16,
    F16,
    F32,
    SIGNED_TERMS,
    Data,
    between,
    largest,
    spell,
    uniform,
    whole,
)
from opfarm_suites.operators.webnn.normalization import offsets
from opfarm_suites.tensor import DType

# The type, each element of query and key, and the scale. In the last, only the unscaled product overflows.
_SCORES = ((F32, 8, 0.25), (F32, 32, 0.25), (F16, 2, 0.25), (F16, 64, 2**-14))
_EXPONENTS = ((F32, -70), (F32, 70), (F16, -12), (F16, 12), (BF16, -70), (BF16, 70))


def model_shapes() -> Iterator[Case]:
    """The sizes are those of Qwen2-0.5B, BERT-base and Stable Diffusion's U-Net, with few tokens."""
    for name, dtype, result in _model_calls():
        for each in FLOATS_16 if dtype == F16 else [dtype]:
            yield case(f"variants-{name}", each, result)
    for dtype, rows in zip(BYTES, (1, 16), strict=True):
        a, b = any_bytes(DType.UINT8, rows, 768), any_bytes(dtype, 768, 768, constant=True)
        result = call("matmulInteger", a, b, aZeroPoint=any_bytes(DType.UINT8))
        yield case(spell("variants-bert-projection", dtype, rows=rows), DType.UINT8, result)
    yield case("variants-bert-hidden", F32, call("dynamicQuantizeLinear", between(-4, 9).x(1, 32, 768)))


def _model_calls() -> Iterator[tuple[str, DType, Call]]:
    data, logits = between(-2, 2), Operand((1, 151936), uniform(-12, 12))
    yield "qwen-gate", F16, call("silu", data.x(1, 8, 4864))
    yield "qwen-logits", F32, call("logSoftmax", logits, axis=1)
    yield "qwen-logits", F32, call("topK", logits, k=5)
    yield (
        "qwen-hidden",
        F16,
        call("rmsNormalization", data.x(1, 16, 896), scale=data.other(896), epsilon=1e-6),
    )
    planes = data.x(1, 320, 8, 8)
    yield "unet", F16, call("groupNormalization", planes, groups=32, scale=data.other(320), bias=offsets(320))
    yield "qwen-prompt", F32, attention(data, rows=24, columns=24, depth=64, heads=(14, 2)).but(causal=True)
    yield "qwen-step", F16, attention(data, rows=1, columns=257, depth=64, heads=(14, 2))
    padding = Operand(
        (2, 1, 1, 16), Planted(base=filled(DType.UINT8, 1), at=(29, 30, 31), values=(0,)), DType.UINT8
    )
    yield (
        "bert",
        F32,
        attention(data, rows=16, columns=16, depth=64, heads=(12, 12), batch=2).but(mask=padding),
    )
    for name, dtype, length in (("prompt", F32, 24), ("step", F16, 1)):
        positions = Operand((1, length), Ramp(start=2001), DType.INT64)
        yield f"qwen-{name}", dtype, rotary(data, (1, 14, length, 64), (2049, 32)).but(positions=positions)
        weights = packed_product(Data(data.first, uniform(0.001, 0.02)), (1, length, 896), 128)
        yield f"qwen-{name}", dtype, weights.but(zeroPoints=None)


def attention_tiles() -> Iterator[Case]:
    """A fused kernel walks over the keys in tiles, and skips those that the triangle hides."""
    data = ordinary_data("attention", F32)
    for length in (17, 33, 130):
        result = attention(data, rows=length, columns=length, heads=(4, 2)).but(causal=True)
        yield case(spell("tails-causal", length), F32, result)
    for depth in (1, 17, 80, 129):
        yield case(spell("tails-depth", depth), F32, attention(data, rows=5, columns=9, depth=depth))


def attention_scores() -> Iterator[Case]:
    """Equal queries and keys give one large score throughout, so that each result is the values' mean."""
    for (dtype, size, scale), sign in product(_SCORES, (1, -1)):
        query, key = (Operand((1, 2, 9, 16), filled(dtype, value)) for value in (sign * size, size))
        result = call("attention", query, key, SIGNED_TERMS.x(1, 2, 9, 16), scale=scale, causal=True)
        yield case(spell("range-products", sign * 16 * size * size), dtype, result)


def masked_tiles() -> Iterator[Case]:
    """A running maximum meets whole tiles of -Infinity, or of the type's lowest value, before any key."""
    for dtype, (place, start) in product(FLOATS, {"first": 0, "last": 297}.items()):
        result = attention(ordinary_data("attention", dtype), rows=3, columns=300)
        for name, hidden in {"infinity": -math.inf, "lowest": -largest(dtype)}.items():
            mask = Planted(base=filled(dtype, hidden), at=(start, start + 1, start + 2), values=(0,))
            yield case(spell("special-masked", name, place), dtype, result.but(mask=Operand((300,), mask)))


def extreme_bytes() -> Iterator[Case]:
    """A pair of such products overflows 16 bits, and 1,031 of them are more than float32 holds."""
    ends = {DType.UINT8: (whole(250, 255),), DType.INT8: (whole(122, 127), whole(-128, -123))}
    for left, right in product(BYTES, repeat=2):
        for recipe in ends[right]:
            result = call(
                "matmulInteger", Operand((5, 1031), ends[left][0]), Operand((1031, 18), recipe, right)
            )
            yield case(spell("narrow-bytes", right, recipe.high), left, result)


def product_tails() -> Iterator[Case]:
    """Quantised kernels take several columns at once, and have another path for a lone row."""
    for rows, columns in product((1, 6), (3, 16, 67)):
        variant = spell("tails-outputs", (rows, columns))
        result = packed_product(exact_data("matmulNBits", F32, 75), (rows, 75), columns)
        yield case(variant, F32, result, exact=True)
        result = call("matmulInteger", any_bytes(DType.UINT8, rows, 75), any_bytes(DType.UINT8, 75, columns))
        yield case(variant, DType.UINT8, result)


def long_sums() -> Iterator[Case]:
    """Terms of one sign, so many that a 16-bit accumulator stops growing."""
    data = Data(uniform(0.25, 0.75), uniform(0.01, 0.02))
    operators = names("attention groupNormalization logSoftmax matmulNBits rmsNormalization")
    for operator, dtype in product(operators, FLOATS_16):
        yield case("narrow-terms-4099", dtype, typical(operator, dtype, (2, 4099), data))


def rescaled_norms() -> Iterator[Case]:
    """The squares of these do not fit the type."""
    for operator, (dtype, exponent) in product(("groupNormalization", "rmsNormalization"), _EXPONENTS):
        data = ordinary_data(operator, dtype)
        scaled = data.led_by(Scaled(base=data.first, exponent=exponent))
        yield case(f"range-times-2e{exponent}", dtype, typical(operator, dtype, (8, 9), scaled))


def logits() -> Iterator[Case]:
    for dtype in FLOATS:
        rows: dict[str, Recipe] = {
            "range-offset-1000": uniform(996, 1004),
            "range-spread-200": uniform(-200, 200),
            "initial-lowest": uniform(-largest(dtype), -0.9 * largest(dtype)),
            "special-masked": Planted(
                base=filled(dtype, -math.inf), at=(297, 298, 299), values=(0.5, 2, -1), every=300
            ),
        }
        for name, recipe in rows.items():
            yield case(name, dtype, call("logSoftmax", Operand((2, 300), recipe), axis=1))
            if not name.startswith("range"):
                yield case(name, dtype, call("topK", Operand((2, 300), recipe), k=3))


def selections() -> Iterator[Case]:
    """Kernels choose a scan, a heap or a sort by k."""
    for k in (1, 7, 33):
        yield case(spell("variants", k=k), F32, call("topK", SIGNED_TERMS.x(3, 33), k=k))
    for border in (4, 64):
        x = Planted(base=uniform(-5, 5), at=(border - 1, border), values=(9,))
        yield case(spell("ties-border", border), F32, call("topK", Operand((300,), x), k=4))


def dynamic_ranges() -> Iterator[Case]:
    ranges = {
        "initial-positive": uniform(3, 9),
        "initial-negative": uniform(-9, -3),
        "range-huge": uniform(-1e37, 3e37),
        "range-tiny": uniform(-1e-30, 3e-30),
    }
    for name, recipe in ranges.items():
        yield case(name, F32, call("dynamicQuantizeLinear", Operand((6, 50), recipe)))
