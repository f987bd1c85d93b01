"""What the site shows of workers and their devices."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from opfarm_orchestrator.protocol import WorkerState, WorkerView
from opfarm_results.records.records import Target
from opfarm_results.text import listed, plural
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import Quarantine

_ABSENT = "Runs count it as absent, so their gates cannot pass. Drain it if it is often away."
_DRAINED = "It gets no new work, and no run expects it."


class WorkerStanding(Record):
    states: list[tuple[WorkerState, str]]
    """Each state with its words. A drained worker that is offline has both."""
    note: str
    last_contact: datetime | None
    """It is given only while the worker is offline."""

    @classmethod
    def of(cls, worker: WorkerView) -> Self:
        offline = worker.state is WorkerState.OFFLINE
        jobs = f", {plural(worker.jobs, 'job')}" if worker.jobs else ""
        states = [(worker.state, worker.state + jobs)]
        if worker.drained and worker.state is not WorkerState.DRAINED:
            states.append((WorkerState.DRAINED, WorkerState.DRAINED))
        note = _DRAINED if worker.drained else _ABSENT if offline else ""
        return cls(states=states, note=note, last_contact=worker.last_contact if offline else None)


class DeviceLine(Record):
    key: str
    name: str
    specs: str


class WorkerCard(Record):
    id: str
    name: str
    standing: WorkerStanding
    drained: bool
    machine: str
    lost: str
    devices: list[DeviceLine]
    quarantined: tuple[Quarantine, ...]


class DevicePage(Record):
    title: str
    standing: WorkerStanding
    quarantined: list[Quarantine]
    dimensions: list[tuple[str, str]]
    """Those that all of its targets share."""
    targets: list[tuple[str, str]]
    """Each target's spec, and its other dimensions."""


def worker_card(worker: WorkerView) -> WorkerCard:
    facts = (worker.dimensions.get(key) for key in ("os", "os_version", "arch", "cpu"))
    return WorkerCard(
        id=worker.id,
        name=worker.name,
        standing=WorkerStanding.of(worker),
        drained=worker.drained,
        machine=" · ".join(filter(None, facts)),
        lost=f"It no longer finds {listed(worker.lost, 10)}." if worker.lost else "",
        devices=_device_lines(worker),
        quarantined=worker.quarantined,
    )


def device_page(workers: Iterable[WorkerView], worker_id: str, device: str) -> DevicePage:
    worker = next((each for each in workers if each.id == worker_id), None)
    if worker is None or not (targets := _targets_on(worker, device)):
        raise BadInput("the farm has no such device. Its worker may have been removed, or have lost it.")
    shared = [
        fact
        for fact in targets[0].dimensions.items()
        if all(fact in each.dimensions.items() for each in targets)
    ]

    def others(target: Target) -> str:
        return ", ".join("=".join(fact) for fact in target.dimensions.items() if fact not in shared)

    ids = {target.id for target in targets}
    return DevicePage(
        title=f"{worker.name}: {_device_name(device, targets[0].device_name)}",
        standing=WorkerStanding.of(worker),
        quarantined=[each for each in worker.quarantined if each.target in ids],
        dimensions=shared,
        targets=[(target.spec, others(target)) for target in targets],
    )


def _device_lines(worker: WorkerView) -> list[DeviceLine]:
    found = [(each.device, each.device_name, each.spec) for each in worker.targets]
    found += [(each.device.key, each.device.name, str(each.spec)) for each in worker.on_request]
    names: dict[str, str] = {}
    specs: dict[str, list[str]] = {}
    for key, name, spec in found:
        names.setdefault(key, _device_name(key, name))
        specs.setdefault(key, []).append(spec)
    return [DeviceLine(key=key, name=name, specs=", ".join(specs[key])) for key, name in names.items()]


def _targets_on(worker: WorkerView, device: str) -> list[Target]:
    """They include those that a run takes only when it names them, such as a browser's."""
    machine = Inventory(machine=worker.dimensions, version=worker.version or "")
    further = (
        machine.target(offer, offer.spec, worker_id=worker.id, worker=worker.name)
        for offer in worker.on_request
    )
    return [target for target in (*worker.targets, *further) if target.device == device]


def _device_name(key: str, name: str) -> str:
    return name or key or "CPU"
