"""Reads the builds and plugins that a user names, since the coordinator may be on another machine."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from opfarm_orchestrator.libraries import contents, versions, wheels
from opfarm_orchestrator.libraries.cache import label_of
from opfarm_orchestrator.libraries.catalog import LIBRARIES, library_of
from opfarm_orchestrator.protocol import BuildSource, WheelsSource, checked
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.environments import RUNTIMES, Environment, Wheel
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.registry import BUILT_IN, GROUP

_OUTPUT_FOLDERS = ("dist", "build", "wheelhouse")
"""Their names say nothing, so such a build goes by the folder around it."""


class Backends(NamedTuple):
    """A request's fields of these names. A build's spec has its label for a version, and its name."""

    backends: tuple[str, ...]
    builds: tuple[BuildSource, ...]
    wheels: tuple[WheelsSource, ...]


@dataclass(frozen=True)
class _Build:
    backend: str
    label: str
    source: BuildSource | WheelsSource
    names: tuple[str, ...]
    """What it may be called, the best first."""


def backend_sources(
    texts: Sequence[str], plugins: Sequence[str] = (), shelf: Shelf | None = None
) -> Backends:
    """Wheels go onto the shelf. A plugin's backend runs in the forms that `texts` name, or else as usual."""
    brought = [build for text in plugins for build in _read_plugin(text, shelf)]
    chosen: list[tuple[Spec, _Build | None]] = []
    for spec in map(Spec.parse, texts):
        if spec.version and versions.is_path(spec.version):
            options = dict(spec.options)
            build = _read_build(spec.name, spec.version, options.pop(versions.NAME, None), shelf)
            chosen.append((replace(spec, options=options), build))
        else:
            own = [build for build in brought if build.backend == spec.name and not spec.version]
            chosen += [(spec, build) for build in own] or [(spec, None)]
    named = [build for _, build in chosen]
    chosen += [(Spec(build.backend), build) for build in brought if build not in named]
    names = _names(chosen)
    specs = [
        replace(
            spec,
            version=build.label,
            options={versions.NAME: names[build.backend, build.label]} | spec.options,
        )
        if build
        else spec
        for spec, build in chosen
    ]
    sources = {(build.backend, build.label): build.source for _, build in chosen if build}.values()
    return Backends(
        tuple(map(str, specs)),
        tuple(source for source in sources if isinstance(source, BuildSource)),
        tuple(dict.fromkeys(source for source in sources if isinstance(source, WheelsSource))),
    )


def _names(chosen: Sequence[tuple[Spec, _Build | None]]) -> dict[tuple[str, str], str]:
    """By backend and label, each build's best name that no other build or release of the run could have."""
    builds = {(build.backend, build.label): build for _, build in chosen if build}
    claims = Counter((build.backend, name) for build in builds.values() for name in set(build.names))
    claims.update(
        (spec.name, spec.version.removeprefix("v")) for spec, own in chosen if spec.version and not own
    )
    return {
        key: next((name for name in build.names if claims[build.backend, name] == 1), build.names[-1])
        for key, build in builds.items()
    }


def _read_build(backend: str, typed: str, name: str | None, shelf: Shelf | None) -> _Build:
    path = Path(typed).expanduser()
    if backend in RUNTIMES:
        found = wheels.find(path)
        if not (own := [each for each in found if wheels.provides(each, backend)]):
            raise BadInput(f"{typed} is no build of {backend}: it has no wheel with that package.")
        source = _shelved(found, backend, typed, shelf)
        return _build(backend, source.label, source, name, wheels.version_of(own[0]))
    if backend not in LIBRARIES and backend not in BUILT_IN:
        raise BadInput(f"{backend} is not a built-in backend. For a plugin's build, pass --plugin {typed}.")
    parts = library_of(backend).parts
    if not (files := contents.read(path, parts)):
        scripts = ", ".join(part.script for part in parts)
        raise BadInput(f"{typed} is no build of {backend}: it has none of {scripts}")
    return _build(
        backend, label_of(files), checked(BuildSource, backend=backend, files=files, path=typed), name
    )


def _read_plugin(text: str, shelf: Shelf | None) -> Iterator[_Build]:
    typed, named, name = text.partition(f",{versions.NAME}=")
    if not typed.strip():
        raise BadInput("--plugin is empty, as a missing variable leaves it. Name a folder or a wheel.")
    path = Path(typed).expanduser()
    with tempfile.TemporaryDirectory(prefix="opfarm-build-") as scratch:
        found = wheels.build(path, Path(scratch)) if wheels.is_project(path) else wheels.find(path)
        backends = {
            backend: wheels.version_of(each) for each in found for backend in wheels.backends_in(each)
        }
        if not backends:
            raise BadInput(f"{typed} is no plugin: it names no backend in the entry point group {GROUP}.")
        if taken := backends.keys() & BUILT_IN:
            raise BadInput(f"the backend of {typed} has the name of a built-in one: {min(taken)}.")
        source = _shelved(found, "", typed, shelf)
    for backend, version in backends.items():
        yield _build(backend, source.label, source, name if named else None, version)


def _shelved(paths: Sequence[Path], runtime: str, typed: str, shelf: Shelf | None) -> WheelsSource:
    if shelf is None:
        raise BadInput(f"{typed} does not run in a browser.")
    held = tuple(checked(Wheel, name=path.name, digest=shelf.put_file(path)) for path in paths)
    return checked(WheelsSource, environment=checked(Environment, runtime=runtime, wheels=held), path=typed)


def _build(
    backend: str, label: str, source: BuildSource | WheelsSource, name: str | None, version: str = ""
) -> _Build:
    if name is not None:
        return _Build(backend, label, source, (versions.checked_name(backend, name),))
    usual = (version, _place_of(Path(source.path).expanduser().resolve()))
    return _Build(
        backend, label, source, (*(each for each in usual if versions.is_name(backend, each)), label)
    )


def _place_of(path: Path) -> str:
    folder = path.parent if path.suffix == ".whl" else path
    folder = folder.parent if folder.name in _OUTPUT_FOLDERS else folder
    return re.sub(r"[^\w.+-]+", "-", re.sub(r"\.(tgz|tar|tar\.gz)$", "", folder.name)).strip(".+-")
