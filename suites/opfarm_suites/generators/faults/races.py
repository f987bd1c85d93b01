"""`races`: a missing barrier or an assumed subgroup size, which spoils only some runs.

Each case has one right answer, and is repeated on the same inputs. The share that fails is the failure rate.
"""

from collections.abc import Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import in_sequence
from opfarm_suites.generators.notation.groups import names
from opfarm_suites.generators.notation.sampling import shape_case
from opfarm_suites.operators.samples import BF16, F32, spell
from opfarm_suites.tensor import DType

_REPEATS = 32
"""Enough to show, 19 times in 20, a race that spoils one run in ten."""


def repeated() -> Iterator[Case]:
    for operator in names("conv2d cumulativeSum matmul reduceMax reduceSum scatterElements transpose"):
        for shape in ((1, 16411), (67, 263)):
            yield from _repeats(operator, F32, shape)
    yield from _repeats("matmul", BF16, (67, 131))


def _repeats(operator: str, dtype: DType, shape: tuple[int, int]) -> list[Case]:
    name = spell("races", shape)
    return in_sequence(
        *(
            shape_case(spell(name, repeat), operator, dtype, shape, ordinary=False, same_inputs=name)
            for repeat in range(1, _REPEATS + 1)
        )
    )
