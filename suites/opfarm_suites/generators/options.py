"""`options`: each option of each operator, in every type that the operator allows."""

from collections.abc import Iterator
from dataclasses import replace

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation import groups
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import main_type, typed
from opfarm_suites.generators.notation.sampling import alike, exact_data, typical
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Operand, Source
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import SIGNED_TERMS, Sampler

_TERMS = 41


def every_option() -> Iterator[Case]:
    for operator, dtype in typed(groups.EVERY):
        # Gates need inputs of both signs to tell the activations apart.
        data = SIGNED_TERMS if operator in groups.RECURRENT else exact_data(operator, dtype, _TERMS)
        for name, result in OPERATORS[operator].samples.variants(Sampler(operator, dtype, data)):
            yield case(
                f"options-{name or 'default'}", dtype, result, ordinary=data != SIGNED_TERMS, exact=data.exact
            )


def constant_operands() -> Iterator[Case]:
    for operator, dtype in typed(groups.EVERY):
        data = replace(exact_data(operator, dtype, _TERMS), constant=True)
        result = typical(operator, dtype, (4, 5), data)
        if dtype in (*FLOATS, main_type(operator)) and len(result.inputs) + len(result.named) > 1:
            first, *rest = result.inputs
            named = {role: _baked(operand) for role, operand in result.named.items()}
            result = result.on(first, *map(_baked, rest)).but(**named)
            yield case("options-constants", dtype, result, ordinary=True, exact=data.exact)


def _baked(operand: Source) -> Source:
    return replace(operand, constant=True) if isinstance(operand, Operand) else operand


def ranks() -> Iterator[Case]:
    """Scalars, and the highest rank that WebNN requires."""
    for operator in (*groups.UNARY, *groups.BINARY, *groups.REDUCTIONS, "reverse", "transpose"):
        dtype = main_type(operator)
        data = exact_data(operator, dtype, 72)
        for shape in ((), (2, 3, 2, 2, 3)):
            result = alike(operator, data, data.x(*shape))
            yield case(f"options-rank-{len(shape)}", dtype, result, ordinary=True, exact=data.exact)
