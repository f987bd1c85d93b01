"""`domain`: a shader's builtin, or a shortcut for a constant operand, covers less than the operator."""

from collections.abc import Iterator
from dataclasses import replace

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import both_signs, case, crossed, filled, literal
from opfarm_suites.generators.notation.groups import ARITHMETIC, UNARY, typed
from opfarm_suites.generators.notation.sampling import unary
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.definition import FLOATS
from opfarm_suites.operators.samples import F32, I32, is_signed, spell
from opfarm_suites.tensor import DType


def _operands(operator: str, dtype: DType) -> tuple[list[float], list[float]]:
    """Negative, zero, one, fractional, odd and even operands, as far as the answer is defined and fits."""
    if dtype.is_float:
        values = [0, *both_signs([0.5, 1, 2, 2.5, 3, 4])]
        return values, values
    left: list[float] = [0, *(both_signs([1, 2, 3]) if is_signed(dtype) else [1, 2, 3])]
    if operator == "pow":
        return left, [0, 1, 2, 3, 4]
    if operator == "sub" and not is_signed(dtype):
        return [3, 4, 5], left
    return left, left[1:] if operator == "div" else left


def crossings() -> Iterator[Case]:
    for operator, dtype in typed(ARITHMETIC):
        a, b = crossed(dtype, *_operands(operator, dtype))
        yield case("domain-inputs", dtype, call(operator, a, b))
        if dtype in (*FLOATS, I32):
            yield case("domain-constant-left", dtype, call(operator, replace(a, constant=True), b))
            yield case("domain-constant-right", dtype, call(operator, a, replace(b, constant=True)))
    for operator, dtype in typed(UNARY, FLOATS):
        yield case(
            "domain-inputs", dtype, unary(operator, dtype, literal(dtype, _operands(operator, dtype)[0]))
        )


def scalar_constants() -> Iterator[Case]:
    """Compilers rewrite these: a power to a product or a root, a quotient to a product, x + 0 to x."""
    for operator, dtype in (*typed(["pow", "div"], (*FLOATS, I32)), *typed(["add", "mul"], [F32])):
        left, right = _operands(operator, dtype)
        for value in right:
            scalar = Operand((), filled(dtype, value), constant=True)
            yield case(spell("domain-by", value), dtype, call(operator, literal(dtype, left), scalar))
