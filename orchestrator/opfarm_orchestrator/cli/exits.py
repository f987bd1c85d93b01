"""Exit statuses."""

from enum import IntEnum
from typing import TYPE_CHECKING

from opfarm_orchestrator.cli import output
from opfarm_results.text import plural

if TYPE_CHECKING:
    from opfarm_orchestrator.protocol import Report


class Exit(IntEnum):
    DONE = 0
    """Also when failures were measured: measuring is the job."""
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def exit_status(
    check: bool, *, complete: bool, failed: bool, passed: bool, inconclusive: int = 0, absent: int = 0
) -> Exit:
    """`failed` and `passed` say whether any result did. A check is green only on all that it stands for."""
    if not check:
        return Exit.DONE if complete else Exit.INCOMPLETE
    if failed:
        return Exit.FAILED
    if inconclusive:
        output.note(f"--check cannot pass with {plural(inconclusive, 'inconclusive result')}.")
    if absent:
        output.note(f"--check cannot pass with {plural(absent, 'absent worker')}.")
    if complete and not (passed or inconclusive):
        output.note(
            "--check has nothing to judge: no target supports any of these cases, or a kernel ran on none."
        )
    return Exit.DONE if complete and passed and not (inconclusive or absent) else Exit.INCOMPLETE


def report_status(check: bool, report: "Report") -> Exit:
    return exit_status(
        check,
        complete=report.complete,
        failed=report.failed,
        passed=report.passed,
        inconclusive=report.inconclusive,
        absent=report.absent,
    )
