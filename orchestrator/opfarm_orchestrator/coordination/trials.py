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
    now = datetime.now(UTC)
    changes = {
        "id": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(5)}",
        "label": None,
        "created": now,
        "targets": tuple(target for target, _ in targets),
        "pools": {target.id: (member,) for target, member in targets if target.id in parent.pools},
        "scopes": (),
        "absent": (),
        "offline": (),
        "patience": min(parent.patience, PATIENCE),
        "parent": parent.id,
        "listed": False,
        "confirm": False,
        "exploration": None,
        # Somebody is waiting, so it does not take an exploration's low priority.
        "priority": max(parent.priority, 0) if parent.exploration else parent.priority,
        **Execution(case_timeout=parent.case_timeout, fresh=fresh, apart=True).model_dump(),
    }
    return Plan(parent.model_copy(update=changes), list(jobs), ())
