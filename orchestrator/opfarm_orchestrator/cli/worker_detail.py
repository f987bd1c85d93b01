"""What `workers show` prints, and the words for a worker that other lists share."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from opfarm_orchestrator.cli import output
from opfarm_results.text import plural, printable

if TYPE_CHECKING:
    from opfarm_orchestrator.access.conditions import WorkerDetail
    from opfarm_orchestrator.protocol import WorkerView
    from opfarm_results.records.records import Target

_PIP_CALL = re.compile(r'\bpip ((?:un)?install(?: (?:"[\w\[\],-]+"|\w[\w-]*))+)(?=[,.]|$)')
"""Only plain names pass, since a backend's reason may quote any library's message."""


def remedy(reason: str, pip: str) -> str:
    """The calls of pip that the reason advises, as one line for sh or PowerShell."""
    return "; ".join(f"{pip} {arguments}" for arguments in _PIP_CALL.findall(reason)) if pip else ""


def state_of(worker: "WorkerView") -> str:
    """A drained worker that is offline has both states."""
    from opfarm_orchestrator.protocol import WorkerState

    return (
        f"{worker.state}, drained" if worker.drained and worker.state is WorkerState.OFFLINE else worker.state
    )


def own_dimensions(worker: "WorkerView", target: "Target") -> str:
    """Those of a target's dimensions that neither its worker nor its spec tells."""
    return output.pairs(target.dimensions, without={*worker.dimensions, "variant"})


def print_detail(detail: "WorkerDetail") -> None:
    worker, condition = detail.worker, detail.condition
    version = condition.version or worker.version or "unknown"
    facts = {
        "Worker": f"{worker.name} ({worker.id})",
        "State": f"{state_of(worker)}, with {plural(worker.jobs, 'job')}",
        "Contact": output.ago(worker.last_contact),
        "opfarm": version
        if version == detail.farm_version
        else f"{version} (the farm has {detail.farm_version})",
        "Python": f"{condition.python_version} at {condition.python}" if condition.python else "unknown",
        "Allows": ", ".join(worker.allows) or "no host code",
    }
    if condition.failure:
        facts["Upgrade"] = f"failed: {condition.failure.reason}"
    output.print_facts(facts)
    output.print_paragraph(output.pairs(worker.dimensions) or "unknown", "Machine  ", " " * 9)
    _section(
        "Targets",
        (
            f"{target.spec} {target.device_name}".strip() + f": {own_dimensions(worker, target)}"
            for target in worker.targets
        ),
    )
    _section("Run only when named", (offer.title for offer in worker.on_request))
    _section("Lost", worker.lost)
    _section("Quarantined", (f"{each.spec}: {each.reason}" for each in worker.quarantined))
    if worker.unavailable:
        print(
            printable(f"\nNot available. A command under one is to be pasted on {worker.name}.", lines=True)
        )
    for backend, reason in worker.unavailable.items():
        output.print_paragraph(f"{backend}: {reason}", "  ", "    ")
        if line := remedy(reason, condition.pip):
            print(printable(f"      {line}"))
    _section("Recent errors", (f"{output.moment(each.time)}: {each.text}" for each in condition.errors))


def _section(title: str, entries: Iterable[str]) -> None:
    for place, entry in enumerate(entries):
        if place == 0:
            print(f"\n{title}")
        output.print_paragraph(entry, "  ", "    ")
