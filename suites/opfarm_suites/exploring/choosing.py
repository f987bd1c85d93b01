"""Which operators and types a run's globs ask for."""

from collections.abc import Sequence

from opfarm_suites.cases.suite import advice
from opfarm_suites.errors import BadInput
from opfarm_suites.exploring.ids import MARK
from opfarm_suites.operators import OPERATORS
from opfarm_suites.spelling import matching_ids
from opfarm_suites.tensor import DType

_WEIGHTS = {DType.FLOAT32: 4, DType.FLOAT16: 2}
"""Libraries have the most kernels for these types. Any other has the weight 1."""

_ANY_TOKEN = "\0"
"""It stands for the token in an id, where only a `*` matches it."""


def chosen_by(globs: Sequence[str]) -> dict[str, dict[DType, int]]:
    """Each operator that is asked for, with the weight of each of its types. No globs ask for all."""
    pairs = [(name, dtype) for name, operator in OPERATORS.items() for dtype in operator.dtypes]
    ids = [f"{name}/{dtype}/{MARK}{_ANY_TOKEN}" for name, dtype in pairs]
    wanted: set[int] = set()
    for glob in globs or ["*"]:
        matches = matching_ids(ids, glob) if glob.endswith("*") else []
        if not matches:
            hint = advice([case_id.replace(MARK + _ANY_TOKEN, "*") for case_id in ids], glob)
            raise BadInput(f"{glob!r} names no operator and type that explore can draw. {hint}")
        wanted.update(matches)
    chosen: dict[str, dict[DType, int]] = {}
    for name, dtype in (pairs[position] for position in sorted(wanted)):
        chosen.setdefault(name, {})[dtype] = _WEIGHTS.get(dtype, 1)
    return chosen
