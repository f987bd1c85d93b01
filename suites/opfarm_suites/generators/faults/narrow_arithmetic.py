"""`sums` and `narrow`: an accumulator or a multiplier keeps fewer bits than the answer needs."""

from collections.abc import Collection, Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted
from opfarm_suites.generators.notation.draft import case, filled, literal
from opfarm_suites.generators.notation.groups import CONVOLUTIONS, PRODUCTS, names, typed
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators import samples
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import BF16, F16, F32, I32, Data, spell
from opfarm_suites.operators.webnn.convolution import convolution
from opfarm_suites.tensor import DType

_AVERAGES = names("reduceL2 reduceLogSum reduceMean layerNormalization instanceNormalization")
_TOTALS = (*names("cumulativeSum reduceL1 reduceLogSumExp reduceSum reduceSumSquare softmax"), *PRODUCTS)


def byte_sums(dtypes: Collection[DType]) -> Iterator[Case]:
    """Sums of an image's bytes. Rounding errors cancel on uniform bytes, and pile up on bright ones."""
    for dtype in (each for each in (I32, F32) if each in dtypes):
        for name, recipe in {"uniform": samples.whole(0, 255), "bright": samples.whole(222, 254)}.items():
            for size in (2**power for power in range(23)):
                total = call("reduceSum", Operand((size,), recipe))
                yield case(f"sums-{name}-{size}", dtype, total, sweep=f"sums-{name}")


def long_sums() -> Iterator[Case]:
    """Terms of one sign, so many that a float16 accumulator stops growing."""
    data = Data.all(samples.uniform(0.25, 0.75))
    for length in (1021, 4099, 70001):
        variant = spell("narrow-terms", length)
        for operator, dtype in typed((*_TOTALS, *_AVERAGES), FLOATS):
            yield case(variant, dtype, typical(operator, dtype, (2, length), data))
        for operator, dtype in typed(("averagePool2d", "l2Pool2d")):
            yield case(variant, dtype, call(operator, data.x(1, 2, 7, length // 7)))
        for operator, dtype in typed(CONVOLUTIONS):
            result = convolution(operator, data, plane=(2, 2), window=(1, 1), channels=(length, 2))
            yield case(variant, dtype, result)


def large_totals() -> Iterator[Case]:
    """The answer fits float16, but the total on the way to it does not."""
    data = Data(samples.uniform(100, 200), samples.uniform(0.5, 1))
    for operator, dtype in typed(_AVERAGES):
        yield case("narrow-total", dtype, typical(operator, dtype, (3, 1021), data))
    for operator, dtype in typed(("averagePool2d", "l2Pool2d")):
        yield case("narrow-total", dtype, call(operator, data.x(1, 3, 32, 32)))
    for operator, dtype in typed(("reduceSum", "reduceMean"), FLOATS):
        # The first row may overflow in any accumulator, or at its end. The second does only in float16.
        sizes = (samples.largest(dtype), samples.largest(dtype) / (2 if dtype == F16 else 64))
        pairs = 2 if dtype == BF16 else 16  # Among more, bfloat16's rounding would outweigh the answer.
        terms = literal(dtype, [[size] * (pairs + 1) + [-size] * pairs for size in sizes])
        yield case("narrow-overflow-then-cancel", dtype, call(operator, terms, axes=(1,)))


def times_identity() -> Iterator[Case]:
    """Every bit of the mantissa must survive a product with the identity matrix, which TF32 fails."""
    full = samples.magnitudes(0.5, 2)
    for size in (8, 64, 256):
        for operator, dtype in typed((*PRODUCTS, *CONVOLUTIONS)):
            diagonal = Planted(base=filled(dtype, 0), at=(0,), values=(1,), every=size + 1)
            data = Data(full, diagonal)
            if operator in PRODUCTS:
                result = call(operator, data.x(64, size), data.other(size, size))
            else:
                result = convolution(operator, data, plane=(8, 8), window=(1, 1), channels=(size, size))
            yield case(spell("narrow-identity", size), dtype, result, exact=True)


def spatial_identity() -> Iterator[Case]:
    """The same for a window's own kernels. Winograd's form rounds, so these keep their allowance."""
    for size in (8, 32):
        for operator, dtype in typed(CONVOLUTIONS, [F32]):
            centers = Planted(base=filled(dtype, 0), at=(4,), values=(1,), every=9 * (size + 1))
            data = Data(samples.magnitudes(0.5, 2), centers)
            result = convolution(operator, data, plane=(8, 8), window=(3, 3), channels=(size, size))
            yield case(spell("narrow-window-identity", size), dtype, result.but(padding=(1, 1, 1, 1)))
