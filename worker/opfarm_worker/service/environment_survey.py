"""Finds what an environment can run, and makes sure that it holds what was asked for."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from packaging.version import Version

from opfarm_suites.errors import OpfarmError
from opfarm_worker import registry
from opfarm_worker.environments import requirements
from opfarm_worker.process.requests import Survey
from opfarm_worker.process.supervisor import Child, Interrupted
from opfarm_worker.protocol.environments import Environment, InstallState
from opfarm_worker.protocol.inventory import Install, Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.service.survey import limited, unavailable_in

_TIMEOUT = 300.0
"""The first import compiles a library's Python files."""
_MOST_BYTES = 2**17
"""The answer rides in heartbeats, and a worker whose heartbeats are too large to accept is offline."""


class Excluded(OpfarmError):
    """The worker's owner has limited it to other backends."""


def require_offered(backends: Collection[str], only: Sequence[Spec]) -> list[str]:
    offered = [name for name in backends if not only or any(spec.name == name for spec in only)]
    if not offered:
        raise Excluded(
            f"its owner has limited it to {', '.join(map(str, only))} with `opfarm join --backend`"
        )
    return offered


def survey_environment(
    environment: Environment, folder: Path, only: Sequence[Spec], interrupted: Callable[[], bool]
) -> Install:
    """A library that does not import has failed. One that imports and finds no device is only unavailable."""
    backends = {environment.runtime: ""} if environment.runtime else _plugins(folder)
    if not backends or (environment.runtime and not (folder / environment.runtime).exists()):
        raise _nothing_to_run(environment)
    offers: list[Offer] = []
    unavailable: dict[str, str] = {}
    for name in require_offered(backends, only):
        if interrupted():
            raise Interrupted
        child = Child(folder)
        try:
            answer = child.ask(Survey(backend=name, packages=folder), _TIMEOUT, interrupted)
        finally:
            child.kill()
        if answer.fatal:
            raise OpfarmError(f"{name} does not load: {answer.detail}")
        unavailable |= unavailable_in(name, answer)
        for device in answer.devices:
            _require_version(environment, device.dimensions.get("library_version", ""))
            offer = Offer(backend=name, device=device, plugin_version=backends[name], environment=environment)
            offers.append(offer)
    kept = limited(Inventory(offers=tuple(offers)), only).offers if only else tuple(offers)
    ready = Install(environment=environment, state=InstallState.READY, offers=kept, unavailable=unavailable)
    if len(ready.model_dump_json()) > _MOST_BYTES:
        raise OpfarmError(f"what it says of its devices is over the limit of {_MOST_BYTES // 1024} KiB")
    return ready


def _plugins(folder: Path) -> dict[str, str]:
    """Each backend that the folder's packages provide, with its package's version."""
    found = {
        entry.name: package.version
        for package in requirements.packages_in(folder)
        for entry in package.entry_points.select(group=registry.GROUP)
    }
    if taken := found.keys() & registry.BUILT_IN:
        raise OpfarmError(f"its backend has the name of a built-in one: {min(taken)}")
    return found


def _nothing_to_run(environment: Environment) -> OpfarmError:
    if left_out := [name for name, wheel in requirements.fitting(environment.wheels).items() if not wheel]:
        return requirements.no_wheel_fits(left_out)
    if environment.runtime:
        return OpfarmError(f"it holds no package {environment.runtime}")
    return OpfarmError(f"it names no backend in the entry point group {registry.GROUP}")


def _require_version(environment: Environment, loaded: str) -> None:
    """Only the numbers count, since a nightly's module leaves out the suffix that its wheel has."""
    if environment.version and _numbers(loaded) != _numbers(environment.version):
        raise OpfarmError(f"the library that loaded says that it is version {loaded}")


def _numbers(version: str) -> Version:
    return Version(Version(version).base_version)
