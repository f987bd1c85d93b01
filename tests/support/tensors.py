"""Cases whose input lies on a shelf, as a model's weights do."""

import numpy as np

from opfarm_suites.cases.case import Tensor
from tests.results.samples import case


def weights(seed, count=1000):
    return np.random.default_rng(seed).random(count, np.float32)


def heavy_case(shelf, seed, count=1000):
    """Returns the case, and the hash of its one tensor."""
    made = case(f"abs/float32/{seed}").but(inputs={"x": Tensor.of(weights(seed, count), shelf)})
    (hash,) = made.stored
    return made, hash


def damage(path):
    """The size stays as it was."""
    path.write_bytes(bytes(path.stat().st_size))
