"""Exit statuses."""

from enum import IntEnum
from typing import TYPE_CHECKING

from opfarm_orchestrator.cli import output
from opfarm_results.text import plural

if TYPE_CHECKING:
    from opfarm_orchestrator.protocol import Standing

NOTHING_TO_JUDGE = (
    "nothing to judge: no target supports any of these cases, or a kernel or build ran on none, "
    "or no model ran whole"
)


class Exit(IntEnum):
    DONE = 0
    """Also when failures were measured: measuring is the job."""
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def exit_status(check: bool, run: "Standing") -> Exit:
    """A check is green only on all that it stands for."""
    if not check:
        return Exit.DONE if run.complete else Exit.INCOMPLETE
    if run.failed:
        return Exit.FAILED
    if run.inconclusive:
        output.note(f"--check cannot pass with {plural(run.inconclusive, 'inconclusive result')}.")
    if run.absent:
        output.note(f"--check cannot pass with {plural(run.absent, 'absent worker')}.")
    if run.complete and not (run.passed or run.inconclusive):
        output.note(f"--check has {NOTHING_TO_JUDGE}.")
    whole = run.complete and not (run.inconclusive or run.absent)
    return Exit.DONE if whole and run.passed else Exit.INCOMPLETE
