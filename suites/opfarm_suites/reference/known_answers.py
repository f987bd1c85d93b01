"""Answers that a worker checks its own reference against. The tests hold them against mpmath.

They try what a machine can break: its rounding and flushing modes, libm and BLAS. A new operator needs none.
"""

import numpy as np

from opfarm_suites.tensor import Array


def _single(*values: object) -> Array:
    return np.array(values, np.float32)


def _bits(*patterns: int) -> Array:
    """Subnormals are written as bits, since a processor that flushes would also flush a literal."""
    return np.array(patterns, np.uint32).view(np.float32)


KNOWN_ANSWERS: tuple[tuple[str, tuple[Array, ...], Array], ...] = (
    ("add", (_bits(1, 0x7FFFFF), _bits(2, 1)), _bits(3, 0x800000)),
    ("add", (_single(2**24, 2**24), _single(1, 3)), _single(2**24, 2**24 + 4)),
    ("add", (np.array([2**53], np.int64), np.array([1], np.int64)), np.array([2**53 + 1], np.int64)),
    (
        "div",
        (np.array([1, -2], np.float16), np.array([3, 3], np.float16)),
        np.array([1 / 3, -2 / 3], np.float16),
    ),
    ("exp", (_single(1, -80),), _single(2.7182817, 1.8048513e-35)),
    ("log", (_single(10, 0.75),), _single(2.3025851, -0.28768209)),
    ("cos", (_single(1, 222031360),), _single(0.54030228, -0.97648376)),
    ("sin", (_single(1, 2.0**100),), _single(0.84147096, -0.87218362)),
    ("tanh", (_single(0.5, 100),), _single(0.46211717, 1)),
    (
        "pow",
        (_single(0.33435354, 0.57139647, -2), _single(30, 30, 3)),
        _single(5.323259448666113e-15, 5.106538125687621e-8, -8),
    ),
    ("reduceSum", (_single(2.0**100, 1, -(2.0**100)),), _single(1)),
    ("matmul", (_single((1, 2), (3, 4)), _single((5, 6), (7, 8))), _single((19, 22), (43, 50))),
)
