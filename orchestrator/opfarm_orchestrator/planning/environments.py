"""The releases, builds and plugins that a request brings, and how each worker looks with one of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from opfarm_orchestrator.libraries import versions
from opfarm_orchestrator.protocol import InstallRequest, RunRequest, checked
from opfarm_results.judging.selectors import Selector, fits
from opfarm_results.records.records import Target
from opfarm_results.text import listed
from opfarm_suites.errors import BadInput
from opfarm_worker.backend import Device
from opfarm_worker.protocol.environments import (
    MAX_ENVIRONMENTS,
    RUNTIMES,
    Environment,
    InstallState,
    host_options,
    is_exact_version,
)
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec

_MOST_NAMED = 10


@dataclass(frozen=True)
class Brought:
    """One of a request's backends that runs in an environment."""

    spec: Spec
    """As its columns show it: the version of a build is its name."""
    environment: Environment

    @property
    def title(self) -> str:
        return str(Spec(self.spec.name, self.spec.version))

    def inside(self, inventory: Inventory) -> Inventory:
        """A worker that is away, or could not install it, keeps a column, so that it does not drop out."""
        inside = inventory.within(self.environment)
        if inventory.install(self.environment).state in (InstallState.READY, InstallState.DECLINED):
            return inside
        return inside.model_copy(update={"offers": tuple(self._likely_offers(inventory))})

    def _likely_offers(self, inventory: Inventory) -> Iterator[Offer]:
        """They have the devices that the worker's own version finds, or else a blank one."""
        spec, environment = self.spec, self.environment
        if inventory.only and spec.name not in {Spec.parse(text).name for text in inventory.only}:
            return
        own = [offer.device for offer in inventory.offers if offer.fits(spec)]
        for device in own or [Device(variant=spec.variant or "", flags=True)]:
            dimensions = device.dimensions | {"library_version": spec.version or ""}
            yield Offer(
                backend=spec.name,
                device=device.model_copy(update={"dimensions": dimensions}),
                plugin_version="" if environment.runtime else spec.version or "",
                named=True,
                environment=environment,
            )


def brought_by(request: RunRequest | InstallRequest) -> dict[str, Brought]:
    """Gives the backends that need host code, by the text of each spec."""
    builds = {source.label: source.environment for source in request.wheels}
    found = {}
    for text in request.backends:
        spec = Spec.parse(text)
        if spec.version in builds:
            environment = builds[spec.version]
            if environment.runtime != (spec.name if spec.name in RUNTIMES else ""):
                raise BadInput(f"the wheels of {spec.version} are no build of {spec.name}.")
            found[text] = Brought(versions.as_named(spec), environment)
        elif spec.version and spec.name in RUNTIMES:
            version = release_of(spec)
            environment = checked(Environment, runtime=spec.name, version=version)
            found[text] = Brought(replace(spec, version=version), environment)
    if len(environments_of(found)) > MAX_ENVIRONMENTS:
        raise BadInput(f"a run may bring at most {MAX_ENVIRONMENTS} releases, builds and plugins.")
    return found


def has_host_code(request: RunRequest) -> bool:
    """Whether it brings an environment, or gives a provider an option that names a file or an address."""
    return bool(brought_by(request)) or any(host_options(Spec.parse(text)) for text in request.backends)


def environments_of(brought: Mapping[str, Brought]) -> list[Environment]:
    return list(dict.fromkeys(each.environment for each in brought.values()))


def release_of(spec: Spec) -> str:
    version = (spec.version or "").removeprefix("v")
    if not is_exact_version(version):
        raise BadInput(
            f"{spec.name}: {spec.version!r} is not an exact version, such as 1.26.0. "
            f"For a build of your own, give `opfarm` its path: {spec.name}@./dist."
        )
    return version


def may_be_chosen(inventories: Mapping[str, Inventory], on: Sequence[str]) -> set[str]:
    """Picks the names of the workers that the selectors do not rule out, whichever devices they will have."""
    everyone = inventories.values()
    of_machines = {key.casefold() for each in everyone for key in each.machine}
    of_devices = {
        key.casefold() for each in everyone for offer in each.offers for key in offer.device.dimensions
    }
    telling = [text for text in on if Selector.parse(text).key in {"worker", *(of_machines - of_devices)}]
    return {
        name
        for name, inventory in inventories.items()
        if fits(Target.unknown(name).model_copy(update={"dimensions": inventory.machine}), telling)
    }


def unfound(brought: Mapping[str, Brought], inventories: Mapping[str, Inventory]) -> Iterator[str]:
    """Yields a sentence for each spec whose device some workers find only with their own version."""
    for each in brought.values():
        names = [
            name
            for name, inventory in inventories.items()
            if (install := inventory.install(each.environment)).state is InstallState.READY
            and any(offer.fits(each.spec) for offer in inventory.offers)
            and not any(offer.fits(each.spec) for offer in install.offers)
        ]
        if names:
            where = listed(names, _MOST_NAMED)
            yield f"{each.spec} finds no device on {where}, though the installed version does."


def setbacks(
    brought: Mapping[str, Brought], inventories: Mapping[str, Inventory], *states: InstallState
) -> tuple[str, ...]:
    """Gives a sentence for each reason for which workers are in one of these states, with their names."""
    names: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for each in brought.values():
        for name, inventory in inventories.items():
            if (install := inventory.install(each.environment)).state in states:
                names[each.title, install.detail.rstrip(".")][name] = None
    return tuple(
        f"{title} does not run on {listed(list(workers), _MOST_NAMED)}: {reason}."
        for (title, reason), workers in names.items()
    )
