"""`cancellation`: near-equal terms are subtracted, or a tail is lost beside a larger term."""

from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted, Recipe
from opfarm_suites.generators.notation import groups
from opfarm_suites.generators.notation.draft import case, filled
from opfarm_suites.generators.notation.groups import names, typed
from opfarm_suites.generators.notation.sampling import ordinary_data, typical, unary
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import (
    BF16,
    F16,
    SIGNED_TERMS,
    Data,
    magnitudes,
    spell,
    uniform,
    whole_limit,
)


def signed_terms() -> Iterator[Case]:
    sums = names("averagePool2d cumulativeSum linear reduceLogSumExp reduceMean reduceSum resample2d")
    for operator, dtype in typed(
        (*sums, *groups.PRODUCTS, *groups.CONVOLUTIONS, *groups.NORMALIZATIONS, *groups.RECURRENT),
        FLOATS,
    ):
        result = typical(operator, dtype, (48, 24), SIGNED_TERMS)
        if operator in groups.NORMALIZATIONS:
            result = result.but(bias=None)
        yield case("cancellation-signed", dtype, result)


def large_means() -> Iterator[Case]:
    """A variance taken as the mean square less the squared mean loses all its digits here."""
    for operator, dtype in typed(groups.NORMALIZATIONS):
        weights = ordinary_data(operator, dtype).rest
        for mean in (10**power for power in range(len(str(whole_limit(dtype) // 2)))):
            rows: dict[str, Recipe] = {
                "mean": uniform(mean - 1, mean + 1),
                "constant": filled(dtype, mean * 1.1),
            }
            for name, recipe in rows.items():
                # Rounding leaves a constant row almost free, so one zero gives the case a row that can fail.
                x = Planted(base=recipe, at=(0,), values=(0,)) if name == "constant" else recipe
                result = typical(operator, dtype, (6, 50), Data(x, weights)).but(bias=None)
                if operator == "batchNormalization":
                    result = result.on(result.inputs[0], Operand((50,), recipe))
                yield case(spell("cancellation", name, mean), dtype, result)


def activation_tails() -> Iterator[Case]:
    for operator, dtype in typed((*groups.ACTIVATIONS, "erf", "exp"), FLOATS):
        for start in (2, 4, 8, 16, 32):
            x = Operand((512,), magnitudes(start, 2 * start))
            yield case(spell("cancellation-tail", start), dtype, unary(operator, dtype, x))


def tiny_arguments() -> Iterator[Case]:
    for operator, dtype in typed((*groups.ACTIVATIONS, *groups.TRIGONOMETRY, "erf", "exp"), FLOATS):
        bands = {"small": (1e-4, 0.1), "tiny": (1e-30, 1e-4)} if dtype != F16 else {"small": (1e-4, 0.1)}
        for name, band in bands.items():
            yield case(
                f"cancellation-{name}", dtype, unary(operator, dtype, Operand((512,), magnitudes(*band)))
            )


def near_one() -> Iterator[Case]:
    for dtype in FLOATS:
        data = Data.all(uniform(0.92, 1.08) if dtype == BF16 else uniform(0.99, 1.01))
        yield case("cancellation-near-one", dtype, call("log", data.x(512)))
        yield case("cancellation-near-one", dtype, call("sub", data.x(512), data.x(512)))
        yield case(
            "cancellation-near-one", dtype, call("pow", data.x(512), Operand((512,), uniform(-500, 500)))
        )
        quarters = Operand((128, 4), uniform(0.24, 0.26))
        yield case("cancellation-near-one", dtype, call("reduceLogSum", quarters, axes=(1,)))
