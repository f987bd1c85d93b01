"""A guest is a stranger's browser, and a model is private. So a guest gets one only where a run names it."""

import shlex
from collections.abc import Iterable, Sequence

from opfarm_results.judging.selectors import Selector
from opfarm_results.records.records import Target
from opfarm_results.text import listed
from opfarm_suites.cases.suite import Selectable
from opfarm_worker.protocol.inventory import GUEST

_MOST_NAMED = 10


def has_model(cases: Iterable[Selectable]) -> bool:
    return any(case.place for case in cases)


def unnamed_guests(targets: Sequence[Target], on: Sequence[str]) -> list[Target]:
    """Picks the guests' targets that no selector names exactly."""
    given = {str(Selector.parse(text)).casefold() for text in on}
    guests = [target for target in targets if GUEST in target.dimensions]
    return [each for each in guests if given.isdisjoint(map(str.casefold, _selectors(each, guests)))]


def how_to_name(unnamed: Sequence[Target], targets: Sequence[Target]) -> str:
    names = listed(list(dict.fromkeys(target.dimensions[GUEST] for target in unnamed)), _MOST_NAMED)
    selector = shlex.quote(_selectors(unnamed[0], targets)[0])
    return f"a guest ({names}) gets a model only if the run names it exactly, as in --on {selector}."


def _selectors(guest: Target, targets: Sequence[Target]) -> list[str]:
    """A guest chooses its own name. That counts only if it is no glob, and no other guest has it too."""
    name = guest.dimensions[GUEST]
    namesakes = [each for each in targets if each.dimensions.get(GUEST, "").casefold() == name.casefold()]
    telling = len({(each.worker_id, each.device) for each in namesakes}) == 1 and set(name).isdisjoint("*?[")
    return [f"{GUEST}={name}", f"id={guest.id}"] if telling else [f"id={guest.id}"]
