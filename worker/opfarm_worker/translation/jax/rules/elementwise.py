"""Operators that work element by element."""

from functools import partial

from opfarm_suites.dtypes import FLOATS_8, FLOATS_16, DType
from opfarm_worker.translation.jax.expressions import as_float8, scalar, typed, wide
from opfarm_worker.translation.source import Operand, Rule, SourceCall, is_usual_hard_sigmoid, template

_FUNCTIONS = {
    **{name: f"jnp.{name}" for name in ("abs", "add", "ceil", "cos", "exp", "floor", "log", "reciprocal")},
    **{name: f"jnp.{name}" for name in ("sin", "sqrt", "tan", "tanh", "where")},
    **{name: f"jax.nn.{name}" for name in ("relu", "sigmoid", "silu", "softplus")},
    "erf": "lax.erf",
    "hardSwish": "jax.nn.hard_swish",
    "identity": "jnp.copy",
    "max": "jnp.maximum",
    "min": "jnp.minimum",
    "mul": "jnp.multiply",
    "neg": "jnp.negative",
    "pow": "jnp.power",
    "prelu": "jax.nn.leaky_relu",
    "roundEven": "jnp.round",
    "softsign": "jax.nn.soft_sign",
    "sub": "jnp.subtract",
}
_TESTS = {
    "equal": "equal",
    "greater": "greater",
    "greaterOrEqual": "greater_equal",
    "isInfinite": "isinf",
    "isNaN": "isnan",
    "lesser": "less",
    "lesserOrEqual": "less_equal",
    "logicalAnd": "logical_and",
    "logicalNot": "logical_not",
    "logicalOr": "logical_or",
    "logicalXor": "logical_xor",
    "notEqual": "not_equal",
}


def _applied(function: str, call: SourceCall, *operands: Operand) -> str:
    return f"{function}({', '.join(map(str, operands))})"


def _test(function: str, call: SourceCall, *operands: Operand) -> str:
    return f"{_applied(f'jnp.{function}', call, *operands)}.astype(jnp.uint8)"


def _cast(call: SourceCall, x: Operand) -> str:
    if call.output.dtype not in FLOATS_8:
        return f"{x}.astype(jnp.{call.output.dtype})"
    is_clipped_as_it_is = x.dtype in (DType.FLOAT32, *FLOATS_16) or not call.step.flag("saturate")
    return as_float8(call, str(x) if is_clipped_as_it_is else f"{x}.astype(jnp.float32)")


def _div(call: SourceCall, a: Operand, b: Operand) -> str:
    """Of integers, jnp.divide gives a float and jnp.floor_divide rounds down. lax.div cuts off."""
    return f"jnp.divide({a}, {b})" if a.dtype.is_float else f"lax.div(*jnp.broadcast_arrays({a}, {b}))"


def _sign(call: SourceCall, x: Operand) -> str:
    """The sign of NaN is 0 in WebNN, and NaN in JAX."""
    return f"jnp.nan_to_num(jnp.sign({x}))" if x.dtype.is_float else f"jnp.sign({x})"


def _clamp(call: SourceCall, x: Operand) -> str:
    low, high = (scalar(call.step.number(name), x) for name in ("minValue", "maxValue"))
    return f"jnp.clip({x}, {low}, {high})"


def _affine(call: SourceCall, x: Operand) -> str:
    return f"{call.step.number('alpha')} * {wide(x)} + {call.step.number('beta')}"


def _hard_sigmoid(call: SourceCall, x: Operand) -> str:
    if is_usual_hard_sigmoid(call.step):
        return f"jax.nn.hard_sigmoid({x})"
    return typed(call, f"jnp.clip({_affine(call, x)}, 0, 1)")


RULES: dict[str, Rule] = {
    **{operator: partial(_applied, function) for operator, function in _FUNCTIONS.items()},
    **{operator: partial(_test, function) for operator, function in _TESTS.items()},
    "cast": _cast,
    "clamp": _clamp,
    "div": _div,
    "elu": template("jax.nn.elu({0}, {alpha})"),
    "gelu": template("jax.nn.gelu({0}, approximate=False)"),
    "hardSigmoid": _hard_sigmoid,
    "leakyRelu": template("jax.nn.leaky_relu({0}, {alpha})"),
    "linear": lambda call, x: typed(call, _affine(call, x)),
    "sign": _sign,
}
