"""Reads the files that a user names into requests, since the coordinator may be on another machine."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from opfarm_orchestrator.farm.builds import backend_sources
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.farm.kernel_files import kernel_sources
from opfarm_orchestrator.planning.drawing import new_seed, whole_ids
from opfarm_orchestrator.protocol import (
    ProfileSource,
    ReportRequest,
    RunRequest,
    SuiteSource,
    checked,
)
from opfarm_results.judging.profile import load_profile, profile_path
from opfarm_results.records.records import TYPED_SUITE
from opfarm_results.wording import skipped
from opfarm_suites import files
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.parts import unread
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.cases.suite import Suite
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files.model_flags import ModelFlags
from opfarm_suites.generators.catalog import DESCRIPTIONS, EXPLORE, SUITES, built_in
from opfarm_suites.models.options import ModelOptions
from opfarm_suites.models.recognising import holds_models, own_name
from opfarm_suites.names import Names


@dataclass(frozen=True)
class ModelReading:
    """How the models among a request's suites are read."""

    farm: Farm
    """Their tensors go onto its shelf."""
    flags: ModelFlags = field(default_factory=ModelFlags)
    progress: Callable[[str, int, int], None] = lambda name, done, total: None


def run_request(
    options: RunRequest,
    suites: Sequence[str],
    profile: str,
    backends: Sequence[str] = (),
    kernels: Sequence[str] = (),
    models: ModelReading | None = None,
    plugins: Sequence[str] = (),
) -> tuple[RunRequest, list[str]]:
    """Completes `options` with what these names stand for, and gives the notes of `suite_sources` too."""
    suites = list(map(suite_named, suites))
    specs, builds, wheels = backend_sources(backends, plugins, models.farm.shelf if models else None)
    kernel_files = kernel_sources(kernels, backends)
    own_cases = tuple(dict.fromkeys(f"{kernel.operator}/*" for kernel in kernel_files if not suites))
    suites = suites or [EXPLORE if _is_all_drawn(options.cases) else "standard" if kernels else "quick"]
    read = {
        "cases": options.cases or own_cases,
        # Chosen here, so that a request that is launched several times draws the same cases.
        "seed": new_seed() if EXPLORE in suites and options.seed is None else options.seed,
        "model_flags": models.flags.words if models else (),
        "backends": specs,
        "builds": builds,
        "wheels": wheels,
        "kernels": kernel_files,
        "profile": profile_source(profile),
    }
    # The suites go last, since a model may take minutes.
    sources, notes = suite_sources(suites, models, specs)
    return from_here(checked(RunRequest.model_validate, dict(options) | read | {"suites": sources})), notes


def from_here(request: RunRequest) -> RunRequest:
    """Adds the current folder to a request that names files, so that its reports' commands work anywhere."""
    own_suites = any(source.cases is not None and source.name != TYPED_SUITE for source in request.suites)
    if own_suites or request.kernels or request.builds or request.wheels or request.profile.path:
        return request.model_copy(update={"folder": _from_anywhere(Path.cwd())})
    return request


def _from_anywhere(path: Path) -> str:
    """Reports are passed around, so the user's own folder, which has the user's name, is written as `~`."""
    path = path.absolute()
    with suppress(RuntimeError):  # A container's user may have no such folder.
        for own in (Path.home(), Path.home().resolve()):
            if path.is_relative_to(own):
                return ("~" / path.relative_to(own)).as_posix()
    return str(path)


def _is_all_drawn(globs: Sequence[str]) -> bool:
    return bool(globs) and whole_ids(globs) == list(globs)


def suite_named(name: str) -> str:
    """A built-in suite's own name for another spelling of it, unless that spelling is a file's name."""
    return name if _path_of(name).exists() else Names("suite", SUITES).get(name) or name


def load_suite(name: str, shelf: Shelf | None = None, options: ModelOptions | None = None) -> Suite:
    """A built-in name wins over a file of that name, which `./` reaches."""
    if suite_named(name) in DESCRIPTIONS:
        return built_in(suite_named(name))
    path = _path_of(name)
    if not (name and path.exists()) and not path.suffix and path.name == name:
        raise unknown("suite", name, SUITES)
    return files.load(path, shelf, options)


def suite_sources(
    names: Sequence[str], models: ModelReading | None = None, backends: Sequence[str] = ()
) -> tuple[tuple[SuiteSource, ...], list[str]]:
    """Gives the suites as a request carries them, and notes on what was chosen or cannot be run.

    Once every file has been found good, the farm gets ready for the backends while the last model is read.
    """
    names = list(map(suite_named, names))
    own = [name for name in dict.fromkeys(names) if name not in SUITES]
    with_models = [name for name in own if holds_models(_path_of(name))]
    suites = {name: load_suite(name) for name in own if name not in with_models}
    if models:
        suites |= _read_models(with_models, models, backends)
    else:
        suites |= {name: load_suite(name) for name in with_models}
    notes: list[str] = []
    for name in own:
        notes += suites[name].notes
        notes += skipped.by_cause(suites[name].skipped)
    packed = {name: pack(suite.cases) for name, suite in suites.items()}
    return tuple(SuiteSource(name=name, cases=packed.get(name)) for name in dict.fromkeys(names)), notes


def _read_models(names: Sequence[str], models: ModelReading, backends: Sequence[str]) -> dict[str, Suite]:
    flags = models.flags
    if flags.words and not names:
        raise BadInput(
            f"{flags.words[0]} is for a model, and this run has none. Name one: opfarm run model.onnx"
        )
    if (flags.inputs or flags.dims) and not any(_path_of(name).is_file() for name in names):
        raise BadInput(f"a test folder has its own inputs. For {flags.words[0]}, name the model.onnx in it.")
    options, suites = flags.read(), {}
    short = {name: own_name(_path_of(name)) for name in names}
    for name in names:
        called = short[name] if list(short.values()).count(short[name]) == 1 else name
        options = replace(options, name=called, progress=partial(models.progress, called))
        if name == names[-1]:
            options = replace(options, accepted=partial(models.farm.prepare, backends))
        suite = load_suite(name, models.farm.shelf, options)
        broken = (unread(each.name, f"It could not be read: {each.reason}") for each in suite.skipped)
        suites[name] = replace(suite, cases=(*suite.cases, *broken), skipped=())
    return suites


def _path_of(name: str) -> Path:
    return Path(name).expanduser()


def profile_source(name_or_path: str) -> ProfileSource:
    profile = load_profile(name_or_path)
    path = "" if profile.source is None else _from_anywhere(profile_path(name_or_path))
    return ProfileSource(name=profile.name, toml=profile.source, path=path)


def report_request(
    runs: Sequence[str] | None, profile: str | None, cases: Sequence[str] | None, on: Sequence[str] | None
) -> ReportRequest:
    judge = profile_source(profile) if profile else None
    return ReportRequest(runs=tuple(runs or ()), profile=judge, cases=tuple(cases or ()), on=tuple(on or ()))
