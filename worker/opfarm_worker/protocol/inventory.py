"""What a worker advertises, and the targets that follow from it."""

import hashlib
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import Field

from opfarm_results.records.records import LIBRARY as LIBRARY
from opfarm_results.records.records import Target
from opfarm_suites.record import Record
from opfarm_worker.backend import UNSET, Device, Setup
from opfarm_worker.protocol.environments import MAX_ENVIRONMENTS, Environment, InstallState, Permission
from opfarm_worker.protocol.spec import Spec

KERNEL = "kernel"
OPFARM_VERSION = "opfarm_version"
BUILD_HASH = "build_hash"

GUEST = "guest"
"""The dimension that marks a guest's targets, and holds its name."""


@dataclass(frozen=True)
class Attachment:
    """A file that a target needs, which the coordinator holds as a blob."""

    label: str
    """A library's version, or a kernel's `OPERATOR=FILE`."""
    digest: str
    options: Mapping[str, str] = field(default_factory=dict)
    """Spec options that the file settles, such as the only build in which a version has the variant."""


class Offer(Record):
    backend: str
    device: Device
    plugin_version: str = ""
    """A dimension, so that two builds never share a column, whatever the plugin says of itself."""
    named: bool = False
    """The worker's owner asked for this variant by name."""
    environment: Environment | None = Field(default=None, exclude_if=operator.not_)
    """Where it was found, unless that is among the worker's own packages."""

    @property
    def usual(self) -> bool:
        return self.named or self.device.usual

    @property
    def spec(self) -> Spec:
        """The spec that names this backend and variant, with no options."""
        return Spec(self.backend, variant=self.device.variant or None)

    @property
    def title(self) -> str:
        return f"{self.spec} {self.device.name}".strip()

    def fits(self, spec: Spec) -> bool:
        """Whether the spec names this device, and asks only for options that it has."""
        device = self.device
        return (
            spec.name == self.backend
            and (self.usual if spec.variant is None else spec.variant == device.variant)
            and all(
                value in device.options[key] if key in device.options else device.flags
                for key, value in spec.options.items()
            )
        )


MAX_OFFERS = 256
MAX_DETAIL = 2000


class Install(Record):
    """How far one worker is with one environment."""

    environment: Environment
    state: InstallState
    detail: str = Field(default="", max_length=MAX_DETAIL)
    """What it is doing, or why it is not ready."""
    offers: tuple[Offer, ...] = Field(default=(), max_length=MAX_OFFERS)
    unavailable: dict[str, str] = Field(default_factory=dict)


class Inventory(Record):
    machine: dict[str, str] = Field(default_factory=dict)
    """The dimensions that all of its targets share, tags included."""
    offers: tuple[Offer, ...] = Field(default=(), max_length=MAX_OFFERS)
    unavailable: dict[str, str] = Field(default_factory=dict)
    """For each backend that it cannot run: why not, and what would mend it."""
    only: tuple[str, ...] = ()
    """The specs to which its owner has limited it, if any."""
    lost: tuple[Offer, ...] = Field(default=(), max_length=MAX_OFFERS)
    """What it once offered and no longer finds. The coordinator keeps this list, and not the worker."""
    version: str = ""
    """The worker's version of opfarm. It is a dimension, since opfarm's own kernels and measuring change."""
    allows: tuple[Permission, ...] = Field(default=(), exclude_if=operator.not_)
    """It is only told here. The worker itself enforces it."""
    installs: tuple[Install, ...] = Field(default=(), max_length=MAX_ENVIRONMENTS, exclude_if=operator.not_)
    """Their offers stand apart from `offers`, so no run takes one unasked, and none counts as lost."""

    def install(self, environment: Environment) -> Install:
        """How far the worker is with an environment, also if it has yet to hear of it."""
        if environment.needs not in self.allows:
            return Install(environment=environment, state=InstallState.DECLINED, detail=environment.refusal)
        told = next((each for each in self.installs if each.environment == environment), None)
        return told or Install(environment=environment, state=InstallState.INSTALLING, detail="asked")

    def within(self, environment: Environment) -> "Inventory":
        """The machine as it is inside an environment. It has offers only once that is ready."""
        install = self.install(environment)
        inside = {"offers": install.offers, "unavailable": install.unavailable, "lost": ()}
        return self.model_copy(update=inside)

    def target(
        self,
        offer: Offer,
        spec: Spec,
        *,
        worker_id: str,
        worker: str,
        attached: Mapping[str, Attachment] = {},
    ) -> Target:
        """`attached` holds the target's `LIBRARY` and `KERNEL`, where it has them.

        For an offer of a build or a plugin, the spec's version is the name that the build goes by. An install
        that is unfit or has failed has no offer. Its column comes from an offer with a blank `Device`, and
        the coordinator gives it its results.
        """
        device, environment = offer.device, offer.environment
        defaults = _defaults(device)
        options = {**spec.options, **(attached[LIBRARY].options if LIBRARY in attached else {})}
        chosen = {key: value for key, value in options.items() if value != defaults.get(key)}
        version = attached[LIBRARY].label if LIBRARY in attached else None
        if environment:
            version = environment.version or spec.version
        canonical = Spec(offer.backend, version, device.variant or None, chosen)
        kernel = attached.get(KERNEL)
        identity = (worker_id, str(canonical), device.key, kernel.label if kernel else "")
        digest = hashlib.sha256("\0".join(identity).encode()).hexdigest()
        return Target(
            id=f"{slug(worker)}/{slug(str(canonical))}/{digest[:8]}",
            worker=worker,
            worker_id=worker_id,
            backend=offer.backend,
            spec=str(canonical),
            device=device.key,
            device_name=device.name,
            dimensions=self._dimensions(offer, canonical, kernel),
            files={role: attachment.digest for role, attachment in attached.items()}
            | (environment.files if environment else {}),
        )

    def setup(self, target: Target) -> Setup | None:
        """How to open a target, its files apart. None once its device or any dimension has changed."""
        spec = Spec.parse(target.spec)
        kernel = (
            Attachment(target.dimensions[KERNEL], target.files[KERNEL]) if KERNEL in target.files else None
        )
        environment = Environment.of(target)
        for offer in self.install(environment).offers if environment else self.offers:
            device = offer.device
            same = (offer.backend, device.variant, device.key) == (
                spec.name,
                spec.variant or "",
                target.device,
            )
            if same and self._dimensions(offer, spec, kernel) == target.dimensions:
                options = {key: spec.options.get(key, default) for key, default in _defaults(device).items()}
                flags = {key: value for key, value in spec.options.items() if key not in options}
                return Setup(device=device, options=options, flags=flags, version=spec.version)
        return None

    def _dimensions(self, offer: Offer, spec: Spec, kernel: Attachment | None) -> dict[str, str]:
        device = offer.device
        # A guest is another machine, so it has none of its host's dimensions or tags.
        machine = {} if GUEST in device.dimensions else self.machine
        stated = {key: value for key, value in _defaults(device).items() if value != UNSET}
        dimensions = machine | device.dimensions | stated | spec.options
        if self.version:
            dimensions[OPFARM_VERSION] = self.version
        if device.variant:
            dimensions["variant"] = device.variant
        if offer.plugin_version:
            dimensions["plugin_version"] = offer.plugin_version
        if offer.environment is None and spec.version:
            dimensions["library_version"] = spec.version
        if offer.environment and offer.environment.wheels:
            # Two builds that state one version must not share a column.
            dimensions[BUILD_HASH] = offer.environment.digest[:8]
        if kernel:
            # With the hash, so that an edited kernel is a new column.
            dimensions |= {KERNEL: kernel.label, "kernel_hash": kernel.digest[:8]}
        return dimensions


def _defaults(device: Device) -> dict[str, str]:
    return {key: values[0] for key, values in device.options.items()}


def slug(text: str) -> str:
    return re.sub(r"[^\w.@:=-]+", "-", text)[:60]
