"""`huge`: trigonometry decays as angles grow, unless they are reduced with more bits than the type has."""

from collections.abc import Collection, Iterator

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import TRIGONOMETRY, typed
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.samples import F32, largest, magnitudes
from opfarm_suites.tensor import DType


def huge(dtypes: Collection[DType]) -> Iterator[Case]:
    for operator, dtype in typed(TRIGONOMETRY, dtypes):
        angles = magnitudes(1e6, 1e10) if dtype == F32 else magnitudes(1e3, largest(dtype))
        yield case("huge", dtype, call(operator, Operand((1024,), angles)))


def by_decade() -> Iterator[Case]:
    for operator, dtype in typed(TRIGONOMETRY):
        for decade in range(len(str(int(largest(dtype))))):
            angles = magnitudes(10**decade, min(10 ** (decade + 1), largest(dtype)))
            yield case(f"huge-1e{decade:02}", dtype, call(operator, Operand((256,), angles)))
