"""Host code that travels with a run: what may be asked for, and what a worker's owner may allow.

These records are all that a coordinator can say about an install. None has room for a URL, a path, an index
or an installer's flag.
"""

import hashlib
import json
import re
from enum import StrEnum
from typing import Annotated, Self

from packaging.utils import parse_wheel_filename
from pydantic import Field, ValidationError, field_validator, model_validator

from opfarm_results.records.records import Target
from opfarm_suites.errors import BadInput, shown
from opfarm_suites.record import Record, first_problem
from opfarm_worker.protocol.spec import Spec

RUNTIMES = ("jax", "onnxruntime", "torch", "wasmtime", "wgpu")
"""The built-in backends whose library can travel. Each name is also that of the package and its module."""
MAX_WHEELS = 32
MAX_ENVIRONMENTS = 32
"""How many environments a worker is asked for, and tells of, at a time."""

# Narrower than PEP 440, in which `1+x.whl` is a version. An installer may take that for a file.
_VERSION = re.compile(r"\d+(\.\d+){0,3}((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z0-9]+(\.\d+)*)?", re.ASCII)
_WHEEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+!-]*\.whl")
_PLAIN = re.compile(r"[\w .+-]*", re.ASCII)
_FILE_OR_ADDRESS = re.compile(
    r"path|file|dir|folder|lib|package|config|table|prefix|compute_stream|bytestream|external|^context$"
    r"|webgpu(instance|device)",
    re.IGNORECASE,
)
"""ONNX Runtime's providers load the libraries, write the files and call the addresses that these name."""
_DEVICES = re.compile(r"[A-Z]+:[A-Z0-9.]+")
"""OpenVINO's `device_type`, as in `HETERO:GPU`."""


class Permission(StrEnum):
    """A kind of host code that a worker's owner can allow."""

    RELEASES = "releases"
    """Published wheels of the built-in runtimes, from the worker's own package index."""
    BUILDS = "builds"
    """Uploaded wheels and plugins."""
    UPGRADES = "upgrades"
    """New versions of opfarm itself."""


def is_exact_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


def host_options(spec: Spec) -> list[str]:
    """The provider options that can bring host code as a build does, and so need what a build needs."""
    options = spec.options.items() if spec.name == "onnxruntime" else ()
    return [
        key
        for key, value in options
        if _FILE_OR_ADDRESS.search(key) or not (_PLAIN.fullmatch(value) or _DEVICES.fullmatch(value))
    ]


class Wheel(Record):
    name: str = Field(max_length=200)
    """Its file's name, which says what it holds and which machines it fits."""
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    """The hash by which the coordinator's shelf holds it."""

    @field_validator("name")
    @classmethod
    def _is_a_wheel(cls, name: str) -> str:
        if not _WHEEL.fullmatch(name):
            raise ValueError(f"{shown(name)} is not the name of a wheel.")
        parse_wheel_filename(name)
        return name


class Environment(Record):
    """A release (`runtime` and `version`), a build (`runtime` and `wheels`), or a plugin (only `wheels`).

    It is hashable, and equal to any other that holds the same. A build's name is no part of it.
    """

    runtime: str = ""
    version: str = Field(default="", max_length=64)
    wheels: Annotated[tuple[Wheel, ...], Field(max_length=MAX_WHEELS)] = ()
    """They may be for several platforms. A worker installs those that fit it."""

    @field_validator("wheels")
    @classmethod
    def _in_order(cls, wheels: tuple[Wheel, ...]) -> tuple[Wheel, ...]:
        if len({wheel.name for wheel in wheels}) < len(wheels):
            raise ValueError("two wheels have the same name.")
        return tuple(sorted(wheels, key=lambda wheel: wheel.name))

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.version) == bool(self.wheels):
            raise ValueError("an environment holds either a version or wheels.")
        if (self.runtime or self.version) and self.runtime not in RUNTIMES:
            raise ValueError(f"{shown(self.runtime)} is not one of {', '.join(RUNTIMES)}.")
        if self.version and not is_exact_version(self.version):
            raise ValueError(f"{shown(self.version)} is not an exact version, such as 1.26.0.")
        return self

    @classmethod
    def of(cls, target: Target) -> "Environment | None":
        """What a target runs in, or None for the worker's own packages. A run so needs to store no more."""
        runtime = target.backend if target.backend in RUNTIMES else ""
        wheels = {name: digest for name, digest in target.files.items() if name.endswith(".whl")}
        version = Spec.parse(target.spec).version if runtime else None
        try:
            if wheels:
                return cls(runtime=runtime, wheels=tuple(Wheel(name=n, digest=d) for n, d in wheels.items()))
            return cls(runtime=runtime, version=version) if version else None
        except ValidationError as error:
            raise BadInput(f"target {shown(target.id)}: {first_problem(error)}") from None

    @property
    def files(self) -> dict[str, str]:
        """Its part of `Target.files`, through which a run keeps the wheels."""
        return {wheel.name: wheel.digest for wheel in self.wheels}

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.runtime, self.version, self.files]).encode()).hexdigest()

    @property
    def needs(self) -> Permission:
        return Permission.BUILDS if self.wheels else Permission.RELEASES

    @property
    def title(self) -> str:
        """For progress and logs, as in `onnxruntime 1.26.0`."""
        if self.version:
            return f"{self.runtime} {self.version}"
        packages = (" ".join(wheel.name.split("-")[:2]) for wheel in self.wheels)
        return ", ".join(dict.fromkeys(packages))

    @property
    def refusal(self) -> str:
        """Why a worker that lacks the permission declines, and what would mend that."""
        kind = self.needs
        return f"its owner has not allowed {kind}, by `opfarm join --allow {kind}` or `opfarm allow {kind}`"


class InstallState(StrEnum):
    INSTALLING = "installing"
    READY = "ready"
    DECLINED = "declined"
    """The worker's owner has not allowed it."""
    UNFIT = "unfit"
    """No wheel fits the machine. A target's cases are `unsupported` there."""
    FAILED = "failed"
    """The install or the survey failed. A target's cases are each an `error` there."""
