"""Which dimensions tell the targets that fail from those that pass."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from opfarm_results.judging.selectors import LACKING, dimensions_with
from opfarm_results.records.records import Target
from opfarm_results.text import listed, plural, printable, shorten

# Among dimensions that the farm cannot tell apart, the likelier cause is named first.
_LIKELY = ("kernel", "os_version", "driver", "backend", "library_version", "gpu", "variant", "api", "os")


@dataclass(frozen=True)
class Fact:
    key: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return printable(f"{self.key} {' or '.join(shorten(value, 60) for value in self.values)}")


@dataclass(frozen=True)
class Separation:
    conditions: tuple[tuple[Fact, ...], ...]
    """All conditions must hold. Each lists facts of just the same targets, so any could be the cause."""
    inside: tuple[int, int]
    """How many of the targets that meet the conditions fail, and how many there are."""
    outside: tuple[int, int]
    aside: int = 0
    """Targets that are on neither side, as they fail the same cases in another way."""

    @property
    def clean(self) -> bool:
        return self.inside[0] == self.inside[1] and not self.outside[0]

    def sentences(self) -> list[str]:
        aside = f"That leaves aside {plural(self.aside, 'target')} on which it fails in another way."
        return [*self._account(), aside] if self.aside else self._account()

    def _account(self) -> list[str]:
        failing, total = self.inside
        if not self.conditions:
            if failing == total:
                return [f"It fails on {'all' if total > 1 else 'the'} {plural(total, 'target')} that ran it."]
            return [f"It fails on {failing} of {plural(total, 'target')}, and no dimension tells them apart."]
        named = " and ".join(str(facts[0]) for facts in self.conditions)
        words = [
            f"It fails on {failing} of {plural(total, 'target')} with {named}, "
            f"on {self.outside[0]} of {plural(self.outside[1], 'other')}."
        ]
        if not self.clean:
            words.append("No dimension separates them cleanly: that is only the nearest.")
        words += (
            f"This farm cannot tell {first} from {listed([str(fact) for fact in rest], 6)}: "
            "they hold of the same targets."
            for first, *rest in self.conditions
            if rest
        )
        return words


def separate(failing: Sequence[Target], passing: Sequence[Target]) -> Separation:
    """Separates targets by what they have, or else by what they lack, such as a flag that mends a fault."""
    targets = [dimensions_with(target, "backend", "worker") for target in (*failing, *passing)]
    if (found := _separate(targets, len(failing))).clean:
        return found
    lacking = dict.fromkeys((key for facts in targets for key in facts), LACKING)
    by_lack = _separate([lacking | facts for facts in targets], len(failing))
    return by_lack if by_lack.clean else found


def _separate(targets: Sequence[Mapping[str, str]], failing: int) -> Separation:
    """The simplest account that fits: one fact, then two together, then one dimension's several values."""
    bad, everyone = frozenset(range(failing)), frozenset(range(len(targets)))

    def account(*conditions: tuple[frozenset[int], Sequence[Fact]]) -> Separation:
        inside = everyone.intersection(*(members for members, _ in conditions))
        outside = everyone - inside
        facts = tuple(_rivals(same) for _, same in conditions)
        return Separation(facts, (len(inside & bad), len(inside)), (len(outside & bad), len(outside)))

    holders: defaultdict[Fact, set[int]] = defaultdict(set)
    for index, facts in enumerate(targets):
        for key, value in facts.items():
            holders[Fact(key, (value,))].add(index)
    alike: defaultdict[frozenset[int], list[Fact]] = defaultdict(list)
    for fact, members in holders.items():
        if members != everyone and members & bad:
            alike[frozenset(members)].append(fact)
    classes = sorted(alike.items(), key=lambda item: min(map(_likelihood, item[1])))

    if bad == everyone or not classes:
        return account()
    if bad in alike:
        return account((bad, alike[bad]))
    for pair in combinations([item for item in classes if bad < item[0]], 2):
        if pair[0][0] & pair[1][0] == bad:
            return account(*pair)
    if several := _several_values(targets, bad):
        return account((bad, several))
    nearest = min(classes, key=lambda item: len(item[0] ^ bad))
    return account(nearest) if len(nearest[0] ^ bad) < min(failing, len(targets) - failing) else account()


def _rivals(facts: Sequence[Fact]) -> tuple[Fact, ...]:
    """Orders facts by likelihood. A kernel's hash is no other cause than that kernel, so it is left out."""
    named = any(fact.key == "kernel" for fact in facts)
    return tuple(sorted((f for f in facts if not (named and f.key == "kernel_hash")), key=_likelihood))


def _several_values(targets: Sequence[Mapping[str, str]], bad: frozenset[int]) -> list[Fact]:
    """Finds dimensions of which a few values fail. A value for each failing target would fit anything."""
    found = []
    for key in set.intersection(*(set(targets[index]) for index in bad)):
        values = {targets[index][key] for index in bad}
        others = {facts.get(key) for index, facts in enumerate(targets) if index not in bad}
        if len(values) < len(bad) and not values & others:
            found.append(Fact(key, tuple(sorted(values))))
    fewest = min((len(fact.values) for fact in found), default=0)
    return [fact for fact in found if len(fact.values) == fewest]


def _likelihood(fact: Fact) -> tuple[int, bool, str]:
    return (_LIKELY.index(fact.key) if fact.key in _LIKELY else len(_LIKELY), fact.key == "worker", fact.key)
