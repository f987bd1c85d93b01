"""Finds what this machine can run. Each backend is asked in a child, since even asking can crash."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence

from opfarm_suites.errors import unknown
from opfarm_worker import machine, registry
from opfarm_worker.machine.version import measuring_version
from opfarm_worker.process.frames import Frame
from opfarm_worker.process.requests import Answer, Survey
from opfarm_worker.process.supervisor import Child
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec

_TIMEOUT = 120.0


def survey(only: Sequence[Spec] = (), tags: Mapping[str, str] | None = None) -> Inventory:
    """`only` limits the backends and variants. A tag overrides the fact of the same name."""
    known = registry.names()
    for spec in only:
        if spec.name not in known:
            raise unknown("backend", spec.name, known)
    offers: list[Offer] = []
    unavailable: dict[str, str] = {}
    children = {}
    try:
        for name in known:
            if not only or any(spec.name == name for spec in only):
                children[name] = Child()
                children[name].send(Frame(Survey(backend=name)))
        for name, child in children.items():
            answer = child.receive(_TIMEOUT).body
            version = registry.plugin_version(name)
            offers += (
                Offer(backend=name, device=device, plugin_version=version) for device in answer.devices
            )
            unavailable |= unavailable_in(name, answer)
    finally:
        for child in children.values():
            child.kill()
    dimensions = machine.dimensions() | dict(tags or {})
    inventory = Inventory(
        machine=dimensions, offers=tuple(offers), unavailable=unavailable, version=measuring_version()
    )
    return limited(inventory, only) if only else inventory


def unavailable_in(backend: str, answer: Answer) -> dict[str, str]:
    """Why the backend cannot run here, or else why each variant that it lacks cannot."""
    if not answer.devices:
        return {backend: answer.detail or "it found no device"}
    return {f"{backend}:{name}": why for device in answer.devices for name, why in device.lacking.items()}


def limited(inventory: Inventory, only: Sequence[Spec]) -> Inventory:
    """Keeps the offers that the specs name. A variant that is named becomes a usual one."""
    kept = []
    for offer in inventory.offers:
        variants = {spec.variant for spec in only if spec.name == offer.backend}
        if offer.device.variant in variants:
            kept.append(offer.model_copy(update={"named": True}))
        elif None in variants:
            kept.append(offer)
    return inventory.model_copy(update={"offers": tuple(kept), "only": tuple(map(str, only))})


def installed_state() -> frozenset[tuple[str, int]]:
    """A cheap value that changes whenever a Python package is installed, upgraded or removed."""
    state = set()
    for folder in filter(None, sys.path):
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            state |= {(e.path, e.stat().st_mtime_ns) for e in entries if e.name.endswith(".dist-info")}
    return frozenset(state)
