"""The cases of `explore`, which are drawn and not listed.

The generator is imported late, since most commands draw nothing.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.ledger import Ledger
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.catalog import EXPLORE
from opfarm_suites.spelling import respelt_id

DEFAULT_COUNT = 1000
MAX_KEPT_WHOLE = 10_000
"""An exploration of at most so many cases is one round, and keeps every result."""
FIRST_ROUND = 200
"""The cases in the first round of any other."""
PRIORITY = -50

_FLAGS = {"seed": "--seed", "count": "--count", "seconds": "--for"}


@dataclass(frozen=True)
class Draw:
    cases: tuple[Case, ...]
    end: int
    """The number of the stream's next unit."""


def new_seed() -> int:
    """It is short enough to type."""
    return secrets.randbelow(10**9)


def exploration_of(request: RunRequest) -> Exploration | None:
    """Gives None for a request that draws nothing new, such as one for some whole ids."""
    if not any(source.name == EXPLORE and source.cases is None for source in request.suites):
        if flags := [flag for field, flag in _FLAGS.items() if getattr(request, field) is not None]:
            raise BadInput(f"{flags[0]} is for drawn cases. Add --suite {EXPLORE}.")
        return None
    ids = whole_ids(request.cases)
    if globs := [glob for glob in request.cases if glob not in ids]:
        if ids:
            raise BadInput(f"{ids[0]!r} names one case, and {globs[0]!r} draws new ones. Run them apart.")
    elif ids:
        return None
    if others := [source.name for source in request.suites if source.name != EXPLORE]:
        raise BadInput(f"{EXPLORE} draws its own cases, and cannot share a run with {others[0]}.")
    # Cases of other operators would seldom call a kernel.
    of_kernels = dict.fromkeys(f"{kernel.operator}/*" for kernel in request.kernels)
    return Exploration(
        seed=new_seed() if request.seed is None else request.seed,
        count=request.count or (None if request.seconds else DEFAULT_COUNT),
        seconds=request.seconds,
        globs=tuple(map(respelt_id, request.cases or of_kernels)),
    )


def first_round(exploration: Exploration) -> tuple[tuple[Case, ...], Ledger | None]:
    """It comes with a ledger if further rounds are to follow."""
    count = exploration.count
    if count and count <= MAX_KEPT_WHOLE and not exploration.seconds:
        return draw(exploration, 0, count, 0).cases, None
    first = draw(exploration, 0, FIRST_ROUND, 0)
    return first.cases, Ledger(units=first.end, cases=len(first.cases))


def draw(exploration: Exploration, start: int, wanted: int, drawn: int) -> Draw:
    """Takes whole units from the `start`th on, until it has `wanted` cases. `drawn` came before them.

    Only the exploration's count cuts a sequence short, so the cases do not depend on where rounds end.
    """
    from opfarm_suites.exploring.stream import units

    left = None if exploration.count is None else exploration.count - drawn
    stream, end = units(exploration.seed, exploration.globs, start), start
    cases: list[Case] = []
    while len(cases) < (wanted if left is None else min(wanted, left)):
        cases += next(stream)
        end += 1
    return Draw(tuple(cases[:left]), end)


def whole_ids(globs: Sequence[str]) -> list[str]:
    """Picks those that name one drawn case."""
    likely = [glob for glob in globs if f"/{EXPLORE}-" in glob and not set("*?[") & set(glob)]
    if not likely:
        return []
    from opfarm_suites.exploring.stream import is_drawn

    return list(filter(is_drawn, likely))


def named(case_id: str) -> tuple[Case, ...]:
    """The case with this id, or its whole sequence."""
    from opfarm_suites.exploring import stream

    return stream.named(respelt_id(case_id))
