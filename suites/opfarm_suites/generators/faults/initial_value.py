"""`initial`: a reduction starts from 0, or from a finite stand-in for infinity."""

import math
from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Planted, Ramp, Recipe
from opfarm_suites.generators.notation.draft import case, filled
from opfarm_suites.generators.notation.groups import SEARCHES, names, typed
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators.samples import Data, is_signed, largest, uniform, whole_limit
from opfarm_suites.tensor import DType


def one_sided() -> Iterator[Case]:
    operators = (*SEARCHES, *names("maxPool2d reduceLogSumExp reduceMax reduceMin softmax"))
    for operator, dtype in typed(operators):
        for name, recipe in _rows(dtype).items():
            if operator == "softmax" and name.endswith("infinity"):
                # WebNN leaves such rows open, but not the last one, which they must not spoil.
                recipe = Planted(base=recipe, at=tuple(range(25, 30)), values=(0.5, 2, -1, 1, 0))
            yield case(f"initial-{name}", dtype, typical(operator, dtype, (6, 5), Data.all(recipe)))


def _rows(dtype: DType) -> dict[str, Recipe]:
    rows: dict[str, Recipe] = {"positive": Ramp(start=3, period=7)}
    if is_signed(dtype):
        rows["negative"] = Ramp(start=-9, period=7)
    if dtype.is_float:
        top = largest(dtype)
        return rows | {
            "highest": uniform(top * 0.9, top),
            "lowest": uniform(-top, -top * 0.9),
            "infinity": filled(dtype, math.inf),
            "minus-infinity": filled(dtype, -math.inf),
        }
    high = whole_limit(dtype)
    low = -high - 1 if is_signed(dtype) else 0
    return rows | {"highest": Ramp(start=high - 6, period=7), "lowest": Ramp(start=low, period=7)}
