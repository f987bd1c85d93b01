"""Which backends exist: the built-in ones, and plugins found by their entry points.

A plugin cannot take the name of a built-in backend. One that cannot be imported is only unavailable.
"""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import NamedTuple

from opfarm_suites.errors import unknown
from opfarm_suites.names import Names
from opfarm_worker.backend import Backend, Unavailable

GROUP = "opfarm.backends"


class Manifest(NamedTuple):
    """What a built-in backend says of itself in a file, so that planning a run does not import it."""

    backend: str
    """Its `Backend`, as `module:name`."""
    rulebook: str | None = None
    """Its `walker.Rulebook`, as `module:name`. Without one it runs only users' shaders."""
    repro: str | None = None
    """Its `repro.Write`, as `module:name`."""
    shader_repro: str | None = None
    """Its `repro.WriteShader`, as `module:name`."""
    in_browser: bool = False
    """Even listing its devices starts browsers, so a run takes it only by name. Its repro is a page."""
    on_request: bool = False
    """Its library takes seconds to import, so a run takes it only by name."""
    onnx: bool = False
    """Whether its `repro` takes a model's own nodes, as its devices do."""
    spellings: Sequence[str] = ()
    """Other names by which its library is known."""


BUILT_IN = {
    path.stem: Manifest(**tomllib.loads(path.read_text(encoding="utf-8")))
    for path in sorted(Path(__file__).parent.glob("backends/*/*.toml"), key=lambda path: path.stem)
}
IN_BROWSER = tuple(name for name, manifest in BUILT_IN.items() if manifest.in_browser)
ON_REQUEST = tuple(name for name, manifest in BUILT_IN.items() if manifest.in_browser or manifest.on_request)


def _entries() -> dict[str, EntryPoint]:
    entries = {name: EntryPoint(name, manifest.backend, GROUP) for name, manifest in BUILT_IN.items()}
    for plugin in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        entries.setdefault(plugin.name, plugin)
    return entries


def names() -> tuple[str, ...]:
    return tuple(_entries())


@lru_cache(maxsize=256)
def own_name(spelling: str) -> str:
    """The name of the backend that is spelt so. An unknown one is kept, since a worker may have it."""
    if spelling in BUILT_IN:
        return spelling
    known = Names("backend", names(), lambda name: BUILT_IN[name].spellings if name in BUILT_IN else ())
    return known.get(spelling) or spelling


def plugin_version(name: str) -> str:
    """The version of the package that provides a plugin. Empty for a built-in backend."""
    entry = _entries().get(name)
    return entry.dist.version if entry and entry.dist else ""


def load(name: str) -> Backend:
    """Imports the backend, which may load a driver. Planning and the worker's own process never call this."""
    entries = _entries()
    if name not in entries:
        raise unknown("backend", name, entries)
    entry = entries[name]
    try:
        backend: Backend = entry.load()
    except Exception as error:
        if entry.dist is None:
            raise
        raise Unavailable(
            f"the plugin {entry.dist.name} {entry.dist.version} cannot be imported: "
            f"{type(error).__name__}: {error}"
        ) from error
    return backend


@contextmanager
def loading_from(packages: Path | None, name: str) -> Iterator[None]:
    """Raises `ImportError` unless the backend's library, or the plugin, is the one in that folder.

    It looks afterwards, since a backend may have to prepare its library's import.
    """
    try:
        yield
    finally:
        if packages:
            module = import_module(name if name in BUILT_IN else _entries()[name].module)
            if not module.__file__ or not Path(module.__file__).resolve().is_relative_to(packages.resolve()):
                raise ImportError(f"{module.__name__} came from {module.__file__}, and not from {packages}")
