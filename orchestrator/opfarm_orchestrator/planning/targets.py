"""Which targets a request names, and why a spec or a backend gives none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from opfarm_orchestrator.libraries import versions
from opfarm_orchestrator.libraries.catalog import LIBRARIES, NotInVersion
from opfarm_orchestrator.libraries.supply import NO_SUPPLIES, Supplies
from opfarm_orchestrator.planning.environments import Brought, brought_by, may_be_chosen, setbacks, unfound
from opfarm_orchestrator.planning.variations import varied
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.records.records import Target
from opfarm_suites.errors import BadInput, unknown
from opfarm_worker.backend import UNSET
from opfarm_worker.protocol.environments import InstallState
from opfarm_worker.protocol.inventory import LIBRARY, Inventory
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.registry import IN_BROWSER, ON_REQUEST

_NO_BROWSER = f"Left out {', '.join(IN_BROWSER)}: backends in a browser run when --backend names them."


@dataclass(frozen=True)
class Machine:
    """A worker, as planning sees it."""

    id: str
    name: str
    inventory: Inventory

    def targets(self, specs: Sequence[Spec] = (), supplies: Supplies = NO_SUPPLIES) -> list[Target]:
        """Gives the targets that the specs name, or without specs the usual ones that need no naming."""
        inventory = self.inventory
        names = dict.fromkeys(offer.backend for offer in inventory.offers)
        specs = specs or [Spec(name) for name in names if name not in ON_REQUEST]
        targets = []
        for spec, offer in product(specs, inventory.offers):
            library = supplies.library(spec, offer)
            if offer.fits(spec) and (library or spec.name not in LIBRARIES):
                attached = {LIBRARY: library} if library else {}
                targets.append(
                    inventory.target(offer, spec, worker_id=self.id, worker=self.name, attached=attached)
                )
        return targets


def require_offers(specs: Sequence[Spec], machines: Sequence[Machine]) -> None:
    for spec in specs:
        if not any(offer.fits(spec) for machine in machines for offer in machine.inventory.offers):
            raise _why_not(spec, machines)


@dataclass(frozen=True)
class Candidates:
    """The targets that a request's backends name, whatever their workers' states, before its selectors."""

    targets: tuple[Target, ...]
    by_spec: dict[str, set[str]]
    """The ids of the targets of each of the request's backends."""
    lost: set[str]
    """The ids of the targets whose worker no longer finds their device."""
    declined: tuple[str, ...] = ()
    """Sentences on the workers that declined what the request brings."""
    not_installed: tuple[str, ...] = ()
    """Sentences on those that no wheel fits, whose install failed, or where it finds no device."""


def candidates(
    request: RunRequest, machines: Sequence[Machine], supplies: Supplies = NO_SUPPLIES
) -> Candidates:
    brought = brought_by(request)
    specs = {text: versions.as_named(Spec.parse(text)) for text in request.backends if text not in brought}
    require_offers(list(specs.values()), machines)
    targets: dict[str, Target] = {}
    by_spec: dict[str, set[str]] = {text: set() for text in request.backends}
    lost: set[str] = set()
    for machine in machines if specs or not brought else ():
        for offers, is_lost in ((machine.inventory.offers, False), (machine.inventory.lost, True)):
            part = replace(machine, inventory=machine.inventory.model_copy(update={"offers": offers}))
            for text, target in _named(request, specs, part, supplies):
                targets[target.id] = target
                if text:
                    by_spec[text].add(target.id)
                if is_lost:
                    lost.add(target.id)
    inventories = {machine.name: machine.inventory for machine in machines} if brought else {}
    asked = {name: inventories[name] for name in sorted(may_be_chosen(inventories, request.on))}
    for text, each in brought.items():
        for target in _within(request, each, machines, asked):
            if targets.setdefault(target.id, target) != target:
                raise BadInput(f"two builds have the name {each.title}. Give each its own, with ,name=NAME.")
            by_spec[text].add(target.id)
    if not targets:
        raise BadInput(" ".join(("there is no target to run on.", *left_out(machines))))
    declined = setbacks(brought, asked, InstallState.DECLINED)
    not_installed = setbacks(brought, asked, InstallState.UNFIT, InstallState.FAILED)
    not_installed += tuple(unfound(brought, asked))
    return Candidates(tuple(targets.values()), by_spec, lost, declined, not_installed)


def _within(
    request: RunRequest, brought: Brought, machines: Sequence[Machine], asked: Mapping[str, Inventory]
) -> Iterator[Target]:
    """The targets of a release, a build or a plugin. `asked` has the workers that `--on` may choose."""
    states = {inventory.install(brought.environment).state for inventory in asked.values()}
    if states == {InstallState.DECLINED}:
        reasons = setbacks({"": brought}, asked, InstallState.DECLINED)
        raise BadInput(" ".join(("no worker may run it.", *reasons)))
    insides = [replace(machine, inventory=brought.inside(machine.inventory)) for machine in machines]
    try:
        require_offers([brought.spec], insides)
    except BadInput as lack:
        raise NotInVersion(f"{brought.title}: {lack}") from None
    for inside in insides:
        yield from varied(request, inside.inventory, inside.targets([brought.spec]))


def _named(
    request: RunRequest, specs: Mapping[str, Spec], machine: Machine, supplies: Supplies
) -> Iterator[tuple[str, Target]]:
    """Each of a worker's targets, with the text of the spec that names it, which is empty without specs."""
    stocks = {text: machine.targets([spec], supplies) for text, spec in specs.items()}
    for text, stock in (stocks or {"": machine.targets((), supplies)}).items():
        for target in varied(request, machine.inventory, stock):
            yield text, target


def _why_not(spec: Spec, machines: Sequence[Machine]) -> BadInput:
    for machine in machines:
        if gone := next((offer for offer in machine.inventory.lost if offer.fits(spec)), None):
            cause = machine.inventory.unavailable.get(spec.name, "see `opfarm workers`.")
            return BadInput(f"{machine.name} no longer finds {gone.title}: {cause}")
    offers = [offer for machine in machines for offer in machine.inventory.offers]
    devices = [offer.device for offer in offers if offer.backend == spec.name]
    if not devices:
        for machine in machines:
            if reason := machine.inventory.unavailable.get(spec.name):
                return BadInput(f"{spec.name} is not available on {machine.name}: {reason}")
        return unknown("backend", spec.name, (offer.backend for offer in offers))
    names = {str(offer.spec) for offer in offers if offer.backend == spec.name}
    devices = [offer.device for offer in offers if offer.fits(Spec(spec.name, variant=spec.variant))]
    if not devices:
        wanted = str(Spec(spec.name, variant=spec.variant))
        for machine in machines:
            if reason := machine.inventory.unavailable.get(wanted):
                return BadInput(f"{wanted} is not available on {machine.name}: {reason}")
        return unknown("backend", wanted, names)
    for key, value in spec.options.items():
        values = {choice for device in devices for choice in device.options.get(key, ())} - {UNSET}
        if not values:
            return unknown(
                f"option of {spec.name}", key, (key for device in devices for key in device.options)
            )
        if value not in values:
            return unknown(f"value of {spec.name}'s option {key}", value, values)
    return BadInput(f"no one device offers all of {spec}")


def left_out(machines: Sequence[Machine]) -> tuple[str, ...]:
    lacking: dict[tuple[str, str], list[str]] = {}
    for machine in machines:
        for backend, reason in machine.inventory.unavailable.items():
            if backend.partition(":")[0] not in ON_REQUEST:
                lacking.setdefault((backend, reason), []).append(machine.name)
    unavailable = (
        f"Left out {backend} on {names[0] if len(names) == 1 else f'{len(names)} workers'}: {reason}"
        for (backend, reason), names in lacking.items()
    )
    return (*unavailable, _NO_BROWSER)
