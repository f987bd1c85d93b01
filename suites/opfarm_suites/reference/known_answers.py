"""Answers that a worker checks its own reference against, from the examples in the operators' records."""

from opfarm_suites.operators import OPERATORS

_FRAGILE = ("add", "div", "exp", "log", "cos", "sin", "tanh", "pow", "reduceSum", "matmul")
"""Together they use what a machine can break: its rounding and flushing modes, libm and BLAS."""

KNOWN_ANSWERS = tuple(
    (name, example.operands, example.answer) for name in _FRAGILE for example in OPERATORS[name].examples
)
