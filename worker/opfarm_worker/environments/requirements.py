"""Which wheels fit this machine, and what else their packages need."""

import platform
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import sys_tags
from packaging.utils import NormalizedName, canonicalize_name, parse_wheel_filename

from opfarm_suites.errors import OpfarmError
from opfarm_worker.protocol.environments import Environment, Wheel

OPFARM = "opfarm"
_BESIDE = {"onnxruntime": ("onnx>=1.19",)}
"""What a runtime's backend needs, and the runtime's own wheel does not ask for."""


class Unfit(OpfarmError):
    """No wheel fits this machine."""


def fitting(wheels: Iterable[Wheel]) -> dict[NormalizedName, Wheel | None]:
    """For each package, the wheel that suits this machine best, if any fits."""
    ranks = {tag: rank for rank, tag in enumerate(sys_tags())}
    found: dict[NormalizedName, list[tuple[int, str, Wheel]]] = {}
    for wheel in wheels:
        package, version, _, tags = parse_wheel_filename(wheel.name)
        choices = found.setdefault(package, [])
        choices += ((ranks[tag], str(version), wheel) for tag in tags if tag in ranks)
    for package, choices in found.items():
        if len(versions := {version for _, version, _ in choices}) > 1:
            raise OpfarmError(f"the wheels hold {package} in several versions: {', '.join(sorted(versions))}")
    return {
        package: min(choices, key=lambda choice: choice[0])[2] if choices else None
        for package, choices in found.items()
    }


def no_wheel_fits(packages: Iterable[str]) -> Unfit:
    return Unfit(f"no wheel of {', '.join(packages)} fits this machine, which takes {next(sys_tags())}")


def packages_in(folder: Path) -> list[Distribution]:
    return list(distributions(path=[str(folder)]))


def require_this_python(folder: Path) -> None:
    """uv lets this pass where it is not asked to resolve."""
    python = platform.python_version().rstrip("+")
    for package in packages_in(folder):
        wanted = SpecifierSet(package.metadata.get_all("Requires-Python", [""])[0])
        if not wanted.contains(python, prereleases=True):
            raise Unfit(
                f"{package.name} {package.version} needs Python {wanted}, and this worker has {python}"
            )


def needed(environment: Environment, folder: Path) -> list[Requirement]:
    """What the folder's packages ask for on this machine."""
    lines = [line for package in packages_in(folder) for line in package.requires or ()]
    return applying([*lines, *_BESIDE.get(environment.runtime, ())])


def needed_by_opfarm() -> list[Requirement]:
    """A child runs opfarm too, so a package that hides one of the worker's must still suit opfarm."""
    return applying(requires(OPFARM) or ())


def unmet(environment: Environment, folder: Path) -> list[Requirement]:
    """What neither the folder nor the worker's own packages behind it provide."""
    return [requirement for requirement in needed(environment, folder) if not _is_met(requirement, folder)]


def is_opfarm(requirement: Requirement) -> bool:
    return canonicalize_name(requirement.name) == OPFARM


def applying(lines: Iterable[str]) -> list[Requirement]:
    return [
        each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate({"extra": ""})
    ]


def _is_met(requirement: Requirement, folder: Path) -> bool:
    if requirement.url:
        return False
    # Nothing tells whether the worker has a package's extras, so those are always installed.
    behind = sys.path if is_opfarm(requirement) or not requirement.extras else []
    package = next(iter(distributions(name=requirement.name, path=[str(folder), *behind])), None)
    return package is not None and requirement.specifier.contains(package.version, prereleases=True)
