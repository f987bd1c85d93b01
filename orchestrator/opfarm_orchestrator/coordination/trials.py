"""Trials: unlisted runs that put chosen cases to the targets of an earlier run."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from opfarm_orchestrator.planning.plan import Plan
from opfarm_results.records.records import Execution, Run, Target
from opfarm_suites.cases.case import Case

PATIENCE = 20.0
"""Somebody is waiting for a trial, so it does not wait long for an absent worker."""

Unit = tuple[Case, ...]
"""Cases that run in order, from a clean state."""


def as_job(units: Iterable[Unit]) -> tuple[Case, ...]:
    """Each unit becomes a sequence, whatever its cases belonged to before."""
    return tuple(case.but(sequence=str(number)) for number, unit in enumerate(units) for case in unit)


def plan_trial(
    parent: Run, targets: Sequence[tuple[Target, Target]], jobs: Sequence[tuple[Case, ...]], *, fresh: bool
) -> Plan:
    """Each target comes with its one member that is to answer: another might not share the fault."""
    run = child_of(
        parent,
        id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(5)}",
        targets=tuple(target for target, _ in targets),
        pools={target.id: (member,) for target, member in targets if target.id in parent.pools},
        scopes=(),
        patience=min(parent.patience, PATIENCE),
        # Somebody is waiting, so it does not take an exploration's low priority.
        priority=max(parent.priority, 0) if parent.exploration else parent.priority,
        **Execution(case_timeout=parent.case_timeout, fresh=fresh, apart=True).model_dump(),
    )
    return Plan(run, list(jobs), ())


def child_of(parent: Run, *, id: str, **changes: object) -> Run:
    """An unlisted run that works for `parent` and is pruned with it, such as a trial or a round."""
    own = {
        "id": id,
        "label": None,
        "created": datetime.now(UTC),
        "absent": (),
        "offline": (),
        "parent": parent.id,
        "listed": False,
        "confirm": False,
        "exploration": None,
    }
    return parent.model_copy(update=own | changes)
