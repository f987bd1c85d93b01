"""Waiting for a run that a command has launched for its own use, and reading its results."""

import time

from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.protocol import ReportRequest
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.records import RunState


def entries_of(farm: Farm, run_id: str) -> list[list[Entry]]:
    """Waits for the run, and gives each target's entries. An interruption cancels the run."""
    started = time.monotonic()
    try:
        while farm.progress(run_id).state is RunState.RUNNING:
            time.sleep(min(0.5, 0.02 + (time.monotonic() - started) / 50))
    except KeyboardInterrupt:
        if farm.progress(run_id).state is RunState.RUNNING:
            farm.cancel(run_id)
        raise
    with farm.matrix(ReportRequest(runs=(run_id,))) as matrix:
        return [matrix.entries(column) for column in range(len(matrix.columns))]
