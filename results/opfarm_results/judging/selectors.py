"""Picking targets by their dimensions, as in `--on os=macos --on 'gpu=*M1*'`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opfarm_results.records.records import Target
from opfarm_results.text import printable
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.globs import matches_folded

LACKING = "(none)"
"""Stands for the value of a dimension that a target lacks, such as `kernel` without a user's kernel."""


@dataclass(frozen=True)
class Selector:
    key: str
    glob: str

    @classmethod
    def parse(cls, text: str) -> "Selector":
        key, equals, glob = text.partition("=")
        if not (equals and key.strip()):
            raise BadInput(f"the selector {text!r} is not KEY=GLOB, such as os=linux or 'gpu=*M1*'.")
        return cls(key.strip().casefold(), glob.strip())

    def matches(self, target: Target) -> bool:
        return any(matches_folded(value, [self.glob.casefold()]) for value in self.values(target))

    def values(self, target: Target) -> list[str]:
        return [value for key, value in _facts(target) if key == self.key]

    def __str__(self) -> str:
        return f"{self.key}={self.glob}"


def pick(
    targets: Sequence[Target], selectors: Sequence[str], pools: Mapping[str, Sequence[Target]] = {}
) -> tuple[Target, ...]:
    """The targets that match, for every key given, one of that key's globs.

    A pool matches also where one of its members does. Every selector must pick something, so that
    `os=macos` is not ignored beside `os=linux` when another key rules its targets out.
    """
    forms = [(target, *pools.get(target.id, ())) for target in targets]
    everyone = [form for each in forms for form in each]
    by_key: dict[str, list[Selector]] = {}
    for selector in map(Selector.parse, selectors):
        if not any(map(selector.matches, everyone)):
            raise _no_match(selector, everyone)
        by_key.setdefault(selector.key, []).append(selector)

    picked = tuple(each[0] for each in forms if any(fits(form, selectors) for form in each))
    keys = [group[0] for group in by_key.values()]
    if selectors and not picked:
        raise _no_combination(keys, selectors, everyone)
    fitting = [target for target in everyone if fits(target, selectors)]
    for key, group in by_key.items():
        if idle := next((selector for selector in group if not any(map(selector.matches, fitting))), None):
            others = [each for other, rest in by_key.items() if other != key for each in rest]
            raise _no_combination(keys, [str(each) for each in (idle, *others)], everyone)
    return picked


def fits(target: Target, selectors: Sequence[str]) -> bool:
    """Whether the target matches, for every key given, one of that key's globs."""
    parsed = [Selector.parse(text) for text in selectors]
    return {each.key for each in parsed} == {each.key for each in parsed if each.matches(target)}


def facts_of(target: Target) -> dict[str, str]:
    """What a selector, or a profile's `on`, may ask of a target. The keys are casefolded."""
    return dict(_facts(target))


def dimensions_with(target: Target, *keys: str) -> dict[str, str]:
    """The target's dimensions as it spells them, and those of its names that these keys select by."""
    names = _names(target)
    return target.dimensions | {key: names[key] for key in keys}


def _facts(target: Target) -> list[tuple[str, str]]:
    return [*((key.casefold(), value) for key, value in target.dimensions.items()), *_names(target).items()]


def _names(target: Target) -> dict[str, str]:
    return {
        "worker": target.worker,
        "backend": target.backend,
        "spec": target.spec,
        "device": target.device_name,
        "id": target.id,
    }


def _no_match(selector: Selector, targets: Sequence[Target]) -> BadInput:
    keys = {printable(key) for target in targets for key, _ in _facts(target)}
    if selector.key in keys:
        values = {printable(value) for target in targets for value in selector.values(target) if value}
        cause = f"{selector.key} is one of: {_some(values)}." if values else f"None has a {selector.key}."
    else:
        cause = str(unknown("dimension", selector.key, keys))
    return BadInput(f"no target matches {str(selector)!r}: {cause}")


def _no_combination(keys: list[Selector], selectors: Sequence[str], targets: Sequence[Target]) -> BadInput:
    existing = {
        printable(" ".join(f"{s.key}={next(iter(s.values(target)), '')}" for s in keys)) for target in targets
    }
    return BadInput(
        f"no target matches all of {', '.join(map(repr, selectors))}. There are: {_some(existing)}."
    )


def _some(names: set[str], limit: int = 20) -> str:
    more = f", and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(sorted(names)[:limit]) + more
