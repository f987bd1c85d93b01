"""Gets what a request's specs need, before the run is planned. It opens no path that a request names."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from opfarm_orchestrator.libraries import contents, versions
from opfarm_orchestrator.libraries.cache import Cache
from opfarm_orchestrator.libraries.catalog import BUILD, LIBRARIES, Library, NotInVersion, Part, library_of
from opfarm_orchestrator.libraries.contents import Files
from opfarm_suites.errors import BadInput, unknown
from opfarm_worker.protocol.inventory import Attachment, Offer
from opfarm_worker.protocol.spec import Spec

_FLAG_VALUE = re.compile(r"true|false|-?[0-9]+(\.[0-9]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Supplies:
    attachments: Mapping[tuple[str, str], Attachment] = field(default_factory=dict)
    """By the text of a spec, and a variant."""
    notes: tuple[str, ...] = ()

    def library(self, spec: Spec, offer: Offer) -> Attachment | None:
        return self.attachments.get((str(spec), offer.device.variant))


NO_SUPPLIES = Supplies()


def version_of(spec: Spec) -> str | None:
    """What the spec asks for, checked. None for a backend that has no versions."""
    if spec.version is None:
        return LIBRARIES[spec.name].default if spec.name in LIBRARIES else None
    library, version = library_of(spec.name), spec.version.removeprefix("v")
    if versions.is_build(version):
        return version
    if not versions.is_exact(version):
        raise BadInput(
            f"{spec.name}: {spec.version!r} is not an exact version, such as {library.default}. "
            f"For a build of your own, give `opfarm` its path: {spec.name}@./dist."
        )
    if not library.supports(version):
        older = "".join(f", and {version}" for version in library.older)
        raise BadInput(
            f"{spec.name} {version} is too old. opfarm runs versions from {library.oldest}{older}."
        )
    return version


def supply(
    specs: Iterable[Spec], offers: Iterable[Offer], cache: Cache, put_blob: Callable[[bytes], str]
) -> Supplies:
    """A spec that names no variant does without those that its version lacks, as long as one is left."""
    attachments: dict[tuple[str, str], Attachment] = {}
    notes, offers = [], list(offers)
    for asked in specs:
        if (version := version_of(asked)) is None:
            continue
        spec = versions.as_named(asked)
        label = version if spec == asked else spec.version or ""
        devices = {offer.device.variant: offer.device for offer in offers if offer.fits(spec)}
        lacks = []
        for variant, device in devices.items():
            flags = {key: value for key, value in spec.options.items() if key not in device.options}
            try:
                parts, settled = _chosen_parts(replace(spec, variant=variant), version, cache)
                files = _files(Spec(spec.name, version, variant, flags), parts, version, cache)
            except NotInVersion as lack:
                lacks.append(lack)
                notes.append(f"Left out {replace(spec, variant=variant)}: {lack}")
            else:
                attachment = Attachment(label, put_blob(contents.pack(files)), settled)
                if attachments.setdefault((str(spec), variant), attachment) != attachment:
                    raise BadInput(f"two builds of {spec.name} have the name {label}. Give each its own.")
        if lacks and len(lacks) == len(devices):
            raise lacks[0]
    return Supplies(attachments, tuple(notes))


def published_versions(backend: str, cache: Cache) -> list[str]:
    """The stable releases that opfarm can run, ascending. With `NAME:VARIANT`, those that have it."""
    spec = Spec.parse(backend)
    library = library_of(spec.name)
    listed = _runnable(library, library.package, cache)
    for part in _parts(library, spec.variant) if spec.variant else ():
        if part.package != library.package:
            having = _runnable(library, part.package, cache)
            listed = [version for version in listed if version in having and _may_have(part, version)]
    return listed


def _chosen_parts(spec: Spec, version: str, cache: Cache) -> tuple[tuple[Part, ...], dict[str, str]]:
    """Those of the spec's build. Also the option that names it, where the default build lacks the variant."""
    library, variant = LIBRARIES[spec.name], spec.variant or ""
    usual, own = _parts(library, variant), library.own_builds.get(variant)
    if own is None:
        return usual, {}
    if BUILD in spec.options:
        return ((own,) if spec.options[BUILD] == variant else usual), {}
    source = _source(library, own, version, cache)
    if all(part.serves(source) for part in usual) or not own.serves(source):
        return usual, {}
    return (own,), {BUILD: variant}


def _files(spec: Spec, parts: Iterable[Part], version: str, cache: Cache) -> Files:
    library = LIBRARIES[spec.name]
    files: Files = {}
    for part in parts:
        source = _source(library, part, version, cache)
        if part.script not in source:
            raise NotInVersion(f"{spec.name} {version} has no {part.script}, which {spec.variant} needs.")
        if not part.serves(source):
            raise NotInVersion(f"the {part.script} of {spec.name} {version} has no {spec.variant}.")
        files |= contents.needed([part], source)
    if library.flag_pattern:
        _check_flags(spec, library.flag_pattern, files)
    return files


def _parts(library: Library, variant: str) -> tuple[Part, ...]:
    if variant not in library.variants:
        raise unknown(f"variant of {library.backend}", variant, library.variants)
    return library.variants[variant]


def _source(library: Library, part: Part, version: str, cache: Cache) -> Files:
    if versions.is_build(version):
        if (files := cache.build(library, version)) is None:
            raise BadInput(
                f"this farm does not hold the build {library.backend}@{version}. Name it by its path."
            )
        return files
    if not _may_have(part, version):
        raise NotInVersion(
            f"{library.backend} {version} has no {part.package}, which starts at {part.since}."
        )
    if (files := cache.package(library, part.package, version)) is not None:
        return files
    nearest = ", ".join(versions.nearest(version, _runnable(library, part.package, cache))) or "none"
    error = BadInput if part.package == library.package else NotInVersion
    raise error(f"npm has no version {version} of {part.package}. The nearest: {nearest}.")


def _may_have(part: Part, version: str) -> bool:
    return versions.order(version) >= versions.order(part.since)


def _runnable(library: Library, package: str, cache: Cache) -> list[str]:
    return [version for version in cache.published(package) if library.supports(version)]


def _check_flags(spec: Spec, pattern: bytes, files: Files) -> None:
    scripts = (data for name, data in files.items() if spec.options and not name.endswith(".wasm"))
    known = {flag.decode() for script in scripts for flag in re.findall(pattern, script)}
    for flag, value in spec.options.items():
        if flag not in known:
            raise NotInVersion(str(unknown(f"flag of {replace(spec, options={})}", flag, known)))
        if not _FLAG_VALUE.fullmatch(value):
            raise BadInput(f"{spec.name}: the flag {flag} must be true, false or a number, not {value!r}")
