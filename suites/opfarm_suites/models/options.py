"""What a user may say about the reading of a model. These records need no `onnx` package."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.pairs import Pair
from opfarm_suites.tensor import Array, DType, Shape

UNNAMED = ""
"""The name under which values are given for a model's only input."""


@dataclass(frozen=True)
class Typed:
    """Values from text, which have no type of their own. One fills any shape."""

    values: Array
    nested: bool
    """Whether brackets state the shape. Otherwise the values are folded into the model's."""
    notes: tuple[str, ...] = ()
    of_bits: Callable[[np.dtype[Any]], Array] | None = None
    """Where some are bits and the text names no type, this gives the values for the input's type."""
    pair: Pair | None = None
    """It is set where the text, such as `1,5`, may also be one number."""


Given: TypeAlias = Array | Typed | Path | Shape
"""An array, values from text, a .pb file, or only the shape in which to make an input."""


@dataclass(frozen=True)
class ModelOptions:
    inputs: Mapping[str, Given] = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)
    precision: DType | None = None
    name: str | None = None
    """What the cases call the model or the folder. By default that is the last part of its path."""
    accepted: Callable[[], None] = lambda: None
    """Called once the file and the inputs have been found good, before the reference is computed."""
    progress: Callable[[int, int], None] = lambda done, total: None
    """Told how many nodes have been computed, or how many test folders read."""
