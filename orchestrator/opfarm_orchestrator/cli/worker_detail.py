"""What `workers show` prints."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from opfarm_orchestrator.cli import output
from opfarm_results.text import plural, printable

if TYPE_CHECKING:
    from opfarm_orchestrator.access.conditions import WorkerDetail

_PIP_CALL = re.compile(r'\bpip ((?:un)?install(?: (?:"[\w\[\],-]+"|\w[\w-]*))+)(?=[,.]|$)')
"""Only plain names pass, since a backend's reason may quote any library's message."""


def remedy(reason: str, pip: str) -> str:
    """The calls of pip that the reason advises, as one line for sh or PowerShell."""
    return "; ".join(f"{pip} {arguments}" for arguments in _PIP_CALL.findall(reason)) if pip else ""


def print_detail(detail: "WorkerDetail") -> None:
    worker, condition = detail.worker, detail.condition
    version = condition.version or worker.version or "unknown"
    drained = ", drained" if worker.drained and worker.state != "drained" else ""
    facts = {
        "Worker": f"{worker.name} ({worker.id})",
        "State": f"{worker.state}{drained}, with {plural(worker.jobs, 'job')}",
        "Contact": output.ago(worker.last_contact),
        "opfarm": version
        if version == detail.farm_version
        else f"{version} (the farm has {detail.farm_version})",
        "Python": f"{condition.python_version} at {condition.python}" if condition.python else "unknown",
        "Allows": ", ".join(worker.allows) or "no host code",
    }
    if condition.failure:
        facts["Upgrade"] = f"failed: {condition.failure.reason}"
    for label, text in facts.items():
        print(printable(f"{label:<9}{text}"))
    output.print_paragraph(_pairs(worker.dimensions.items()) or "unknown", "Machine  ", " " * 9)
    shared = {*worker.dimensions, "variant"}
    _section(
        "Targets",
        (
            f"{target.spec} {target.device_name}".strip()
            + f": {_pairs(pair for pair in target.dimensions.items() if pair[0] not in shared)}"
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


def _pairs(dimensions: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{key}={value}" for key, value in dimensions)


def _section(title: str, entries: Iterable[str]) -> None:
    for place, entry in enumerate(entries):
        if place == 0:
            print(f"\n{title}")
        output.print_paragraph(entry, "  ", "    ")
