"""Statuses as codes in arrays, and the groups that they fall into."""

from collections.abc import Sequence

import numpy as np

from opfarm_results.records.records import Status
from opfarm_suites.tensor import Array

STATUSES = tuple(Status)
"""A status's code is its position here."""

FAILURES = (Status.CRASH, Status.TIMEOUT, Status.FAIL)
"""The statuses that count against a target, the worst first."""
OWED = (Status.ERROR, Status.MISSING)
"""The statuses that leave a run incomplete. They never replace another run's result."""
UNMEASURED = (*OWED, Status.UNSUPPORTED)
"""The statuses that say nothing about a target's numbers."""
MEASURED = (Status.PASS, Status.FAIL, Status.INCONCLUSIVE)
"""The statuses that come with a measurement."""
PRECEDENCE = (*FAILURES, *OWED, Status.INCONCLUSIVE, Status.UNSUPPORTED, Status.PASS)
"""Of several results' statuses, the earliest here speaks for them all."""


def among(status: Array, statuses: Sequence[Status]) -> Array:
    """Which of these status codes stand for one of those statuses."""
    return np.array([known in statuses for known in STATUSES])[status]
