"""What opfarm reads from a user's WGSL before a device compiles it."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

Binding: TypeAlias = Literal["uniform", "storage", "read-only-storage"]
"""WebGPU's names for the types of a buffer's binding."""

_IN_CODE, _IN_COMMENT = re.compile(r"/\*|//.*"), re.compile(r"/\*|\*/")
_NUMBER = re.compile(r"@\s*binding\s*\(\s*(\d{1,3})[iu]?[\s,]*\)")
_SPACE = re.compile(r"\bvar\s*<\s*(?:(uniform)|storage\s*(,\s*read_write)?)")
_SUBGROUPS = re.compile(r"\b(?:subgroup[A-Z]\w{1,30}|quadBroadcast|quadSwap\w{1,8})\s*\(")
_SUBGROUP_VALUES = re.compile(r"@\s*builtin\s*\(\s*(?:num_)?subgroup")
_ENABLE = re.compile(r"\benable\s([\w\s,]{1,200});")


def without_comments(source: str) -> str:
    """Block comments nest, and `//` means nothing inside one. The lines keep their numbers."""
    kept, depth, at = [], 0, 0
    while mark := (_IN_COMMENT if depth else _IN_CODE).search(source, at):
        before = source[at : mark.start()]
        kept.append("\n" * before.count("\n") if depth else before)
        depth += {"/*": 1, "*/": -1}.get(mark[0], 0)
        at = mark.end()
    return " ".join([*kept, source[at:]])


@lru_cache(maxsize=64)
def bindings_of(source: str) -> dict[int, Binding]:
    """The buffers that it declares, by number. A pipeline's own layout would lack the unused ones."""
    bindings: dict[int, Binding] = {}
    for statement in without_comments(source).split(";"):
        if (number := _NUMBER.search(statement)) and (space := _SPACE.search(statement)):
            bindings[int(number[1])] = (
                "uniform" if space[1] else "storage" if space[2] else "read-only-storage"
            )
    return bindings


@lru_cache(maxsize=64)
def features_of(source: str) -> tuple[str, ...]:
    """WebGPU's names for the optional features that it needs."""
    bare = without_comments(source)
    enabled = {name for directive in _ENABLE.findall(bare) for name in _names(directive)}
    needed = {
        "shader-f16": "f16" in enabled,
        "subgroups": "subgroups" in enabled or _SUBGROUPS.search(bare) or _SUBGROUP_VALUES.search(bare),
    }
    return tuple(feature for feature, is_needed in needed.items() if is_needed)


def for_wgpu(source: str) -> str:
    """Browsers want `enable subgroups;`. wgpu has subgroups, but refuses the directive."""

    def rewritten(directive: re.Match[str]) -> str:
        if "subgroups" not in (names := _names(directive[1])):
            return directive[0]
        others = "".join(f"enable {name};" for name in names if name != "subgroups")
        return others + "\n" * directive[0].count("\n")

    return _ENABLE.sub(rewritten, source)


def _names(directive: str) -> list[str]:
    return directive.replace(",", " ").split()
