"""The three things that a spec's version can be: a published one, a path, or the label of a build."""

import bisect
import re
from collections.abc import Sequence
from dataclasses import replace

from opfarm_suites.errors import BadInput, shown
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.registry import IN_BROWSER

NAME = "name"
"""The spec option that says what a build's columns call it."""

# npm would read a range, a tag, a URL, an alias or a file's name in a version's place. This admits
# none of them: in a pre-release, a digit follows each dot, so that nothing ends in `.tgz`.
_NUMBER = "(0|[1-9][0-9]{0,5})"
_EXACT = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-[a-z0-9]{{1,20}}(?:\.[0-9][a-z0-9-]{{0,30}}){{0,3}})?"
)
_BUILD = re.compile("local-[0-9a-f]{12}")
_PATH = re.compile(r"\..*|.*[/\\].*|.*\.(tgz|tar\.gz|tar|whl)", re.IGNORECASE)
_NAME = re.compile(r"\w[\w.+-]{0,63}")


def is_exact(version: str) -> bool:
    return bool(_EXACT.fullmatch(version))


def is_stable(version: str) -> bool:
    return is_exact(version) and "-" not in version


def is_build(version: str) -> bool:
    return bool(_BUILD.fullmatch(version))


def is_path(version: str) -> bool:
    return bool(_PATH.fullmatch(version))


def is_name(backend: str, name: str) -> bool:
    """A backend in a browser treats old versions differently, so its build may not pose as one."""
    return bool(_NAME.fullmatch(name)) and not (backend in IN_BROWSER and re.match(r"\d+\.", name))


def checked_name(backend: str, name: str) -> str:
    if not is_name(backend, name):
        also = ", and is no version" if backend in IN_BROWSER else ""
        raise BadInput(
            f"{shown(name)} cannot name a build of {backend}. A name, such as pr-123, "
            f"has up to 64 letters, digits and the signs . + - _{also}."
        )
    return name


def as_named(spec: Spec) -> Spec:
    """A build's spec as its columns show it, with its name in the version's place."""
    if not (spec.version and is_build(spec.version) and NAME in spec.options):
        return spec
    options = {key: value for key, value in spec.options.items() if key != NAME}
    return replace(spec, version=checked_name(spec.name, spec.options[NAME]), options=options)


def order(version: str) -> tuple[int, ...]:
    """A sort key for exact versions. A pre-release counts as its release."""
    return tuple(map(int, version.partition("-")[0].split(".")))


def nearest(version: str, ascending: Sequence[str]) -> Sequence[str]:
    place = bisect.bisect(ascending, order(version), key=order)
    return ascending[max(place - 2, 0) : place + 2]
