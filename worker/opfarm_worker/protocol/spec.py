"""Backend specs: `NAME[@VERSION][:VARIANT][,KEY=VALUE]...`."""

import re
from dataclasses import dataclass, field

from opfarm_suites.errors import BadInput
from opfarm_worker import registry

# A version may be the path of a local build, so it may start with a Windows drive.
_HEAD = re.compile(r"(?P<name>[\w.-]+)(?:@(?P<version>(?:[A-Za-z]:[\\/])?[^:]+))?(?::(?P<variant>[\w.-]+))?")


@dataclass(frozen=True)
class Spec:
    name: str
    version: str | None = None
    variant: str | None = None
    options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Spec":
        head, *pairs = (part.strip() for part in text.split(","))
        match = _HEAD.fullmatch(head)
        if match is None:
            raise BadInput(f"backend {text!r} is not of the form NAME[@VERSION][:VARIANT][,KEY=VALUE]...")
        options: dict[str, str] = {}
        for pair in pairs:
            key, _, value = (part.strip() for part in pair.partition("="))
            if not key or not value:
                raise BadInput(
                    f"backend {text!r}: {pair!r} is not KEY=VALUE. For several backends, repeat --backend."
                )
            if options.setdefault(key, value) != value:
                raise BadInput(f"backend {text!r} gives {key} two values. Repeat --backend for each.")
        name, variant = registry.own_name(match["name"]), match["variant"]
        if variant and name in registry.BUILT_IN:
            # Ours are all in lower case, and ONNX Runtime's users know theirs as CPUExecutionProvider.
            variant = variant.lower().removesuffix("executionprovider")
        return cls(name, match["version"], variant, options)

    def __str__(self) -> str:
        version = f"@{self.version}" if self.version else ""
        variant = f":{self.variant}" if self.variant else ""
        options = "".join(f",{key}={value}" for key, value in sorted(self.options.items()))
        return f"{self.name}{version}{variant}{options}"
