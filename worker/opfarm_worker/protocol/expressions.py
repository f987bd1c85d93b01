"""The expressions of a shader's description. simpleeval evaluates them, and none can take long."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from simpleeval import (  # type: ignore[import-untyped]
    DEFAULT_OPERATORS,
    EvalWithCompoundTypes,
    InvalidExpression,
)

from opfarm_suites.errors import BadInput, unknown

MAX_CHARACTERS = 500


@dataclass(frozen=True)
class Operand:
    """All that an expression sees of a tensor."""

    shape: tuple[int, ...]
    size: int
    rank: int
    dtype: str


def _on_numbers(function: Callable[[Any, Any], object], left: object, right: object) -> object:
    """Python would repeat a list and format a text, at any cost."""
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        raise TypeError("arithmetic takes only numbers")
    return function(left, right)


def _product(numbers: tuple[int, ...]) -> int:
    if not all(isinstance(number, int) for number in numbers):
        raise TypeError("prod takes only whole numbers")
    return math.prod(numbers)


def _float32_bits(number: float) -> int:
    with np.errstate(over="ignore"):
        return int(np.float32(number + 0).view(np.uint32))


_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_LOGIC = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn, ast.Is, ast.IsNot, ast.Not)
_OPERATORS: dict[type[ast.AST], object] = {
    **{kind: partial(_on_numbers, function) for kind, function in _ARITHMETIC.items()},
    **{kind: DEFAULT_OPERATORS[kind] for kind in (*_LOGIC, ast.USub)},
}
_FUNCTIONS = {"min": min, "max": max, "len": len, "ceil": math.ceil, "prod": _product, "f32": _float32_bits}
_ATTRIBUTES = {"shape", "size", "rank", "dtype"}
_SYNTAX = (
    *_OPERATORS,
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.IfExp, ast.Call),
    *(ast.Constant, ast.Name, ast.Load, ast.Attribute, ast.Subscript, ast.Slice, ast.List, ast.Tuple),
)


@lru_cache(maxsize=256)
def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise BadInput("it is not an expression in Python's syntax.") from None


def check(text: str, names: Collection[str]) -> None:
    """Raises BadInput for what could be evaluated for no call."""
    for node in ast.walk(_parsed(text)):
        if not isinstance(node, _SYNTAX):
            raise BadInput("it may have only + - * / // %, comparisons, and, or, not, if, lists and indices.")
        if isinstance(node, ast.Name) and node.id not in (*names, *_FUNCTIONS):
            raise unknown("name", node.id, (*names, *_FUNCTIONS))
        if isinstance(node, ast.Attribute) and node.attr not in _ATTRIBUTES:
            raise unknown("attribute", node.attr, _ATTRIBUTES)


def evaluate(text: str, values: Mapping[str, object]) -> object:
    """The text must have passed `check`. Raises BadInput where it has no value."""
    evaluator = EvalWithCompoundTypes(_OPERATORS, dict(_FUNCTIONS), values, {Operand: _ATTRIBUTES})
    # Shapes and options are tuples, and `axes == [1]` should hold.
    evaluator.nodes[ast.List] = evaluator.nodes[ast.Tuple]
    try:
        return evaluator.eval(text, _parsed(text))
    except (InvalidExpression, ArithmeticError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"`{text}` has no value for this call: {error}") from None
