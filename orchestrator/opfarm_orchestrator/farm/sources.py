"""Reads the files that a user names into requests, since the coordinator may be on another machine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opfarm_orchestrator.farm.kernel_files import kernel_sources
from opfarm_orchestrator.libraries import contents, versions
from opfarm_orchestrator.libraries.cache import label_of
from opfarm_orchestrator.libraries.catalog import library_of
from opfarm_orchestrator.protocol import (
    BuildSource,
    ProfileSource,
    ReportRequest,
    RunRequest,
    SuiteSource,
    checked,
)
from opfarm_results.judging.profile import load_profile
from opfarm_suites import files
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.suite import Suite
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.generators.catalog import DESCRIPTIONS, built_in
from opfarm_worker.protocol.spec import Spec


def run_request(
    options: RunRequest,
    suites: Sequence[str],
    profile: str,
    backends: Sequence[str] = (),
    kernels: Sequence[str] = (),
) -> tuple[RunRequest, list[str]]:
    """Completes `options` with what these names stand for, and gives the notes of `suite_sources` too."""
    sources, notes = suite_sources(suites)
    specs, builds = backend_sources(backends)
    read = {
        "suites": sources,
        "backends": specs,
        "builds": builds,
        "kernels": kernel_sources(kernels),
        "profile": profile_source(profile),
    }
    return checked(RunRequest.model_validate, dict(options) | read), notes


def load_suite(name: str) -> Suite:
    """A built-in name wins over a file of that name, which `./` reaches."""
    if name in DESCRIPTIONS:
        return built_in(name)
    path = Path(name).expanduser()
    if not (name and path.exists()) and not path.suffix and path.name == name:
        raise unknown("suite", name, DESCRIPTIONS)
    return files.load(path)


def suite_sources(names: Sequence[str]) -> tuple[tuple[SuiteSource, ...], list[str]]:
    """Gives the suites as a request carries them, and notes on their cases that cannot be run."""
    sources, notes = [], []
    for name in dict.fromkeys(names):
        if name in DESCRIPTIONS:
            sources.append(SuiteSource(name=name))
            continue
        suite = load_suite(name)
        sources.append(SuiteSource(name=name, cases=pack(suite.cases)))
        if suite.skipped:
            first = suite.skipped[0]
            notes.append(f"Skipped {len(suite.skipped)} in {name}, such as {first.name!r}: {first.reason}")
    return tuple(sources), notes


def backend_sources(texts: Sequence[str]) -> tuple[tuple[str, ...], tuple[BuildSource, ...]]:
    """A request's `backends` and `builds`: each path in a version's place gives way to its build's label."""
    backends, builds = [], {}
    for text in texts:
        spec = Spec.parse(text)
        if spec.version and versions.is_path(spec.version):
            build = _read_build(spec.name, spec.version)
            label = label_of(build.files)
            builds[spec.name, label] = build
            text = str(replace(spec, version=label))
        backends.append(text)
    return tuple(backends), tuple(builds.values())


def _read_build(backend: str, name: str) -> BuildSource:
    parts = library_of(backend).parts
    if not (found := contents.read(Path(name).expanduser(), parts)):
        scripts = ", ".join(part.script for part in parts)
        raise BadInput(f"{name} is no build of {backend}: it has none of {scripts}")
    return checked(BuildSource, backend=backend, files=found)


def profile_source(name_or_path: str) -> ProfileSource:
    profile = load_profile(name_or_path)
    return ProfileSource(name=profile.name, toml=profile.source)


def report_request(
    runs: Sequence[str] | None, profile: str | None, cases: Sequence[str] | None, on: Sequence[str] | None
) -> ReportRequest:
    judge = profile_source(profile) if profile else None
    return ReportRequest(runs=tuple(runs or ()), profile=judge, cases=tuple(cases or ()), on=tuple(on or ()))
