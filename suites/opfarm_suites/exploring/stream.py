"""The endless stream of drawn cases, and the way back from an id to its case."""

from collections.abc import Iterator, Sequence
from itertools import count

from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput, shown
from opfarm_suites.exploring.choosing import chosen_by
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.drawing import graph
from opfarm_suites.exploring.ids import Origin, is_drawn
from opfarm_suites.exploring.single import single_call
from opfarm_suites.exploring.twins import sequence

__all__ = ["is_drawn", "named", "unit_of", "units"]

_KINDS = {"call": 62, "graph": 32, "sequence": 6}


def units(seed: int, globs: Sequence[str], start: int = 0) -> Iterator[tuple[Case, ...]]:
    """Each is one case or one sequence, and depends only on the seed, the globs and its number.

    A glob that no drawn id can match is refused at once, before anything is drawn.
    """
    types = chosen_by(globs)
    operators = list(types)

    def unit(number: int) -> tuple[Case, ...]:
        dice = Dice(f"{seed}/{number}")
        operator = dice.pick(operators)
        return unit_of(Origin.drawn(dice, operator, dice.weighted(types[operator])))

    return map(unit, count(start))


def named(case_id: str) -> tuple[Case, ...]:
    """The unit that holds this id. The id of a sequence, which lacks a member's number, names it too."""
    origin = Origin.of(case_id)
    unit = unit_of(origin)
    if case_id not in (origin.id, *(case.id for case in unit)):
        raise BadInput(f"there is no case {shown(case_id)}. Did you mean {unit[-1].id!r}?")
    return unit


def unit_of(origin: Origin) -> tuple[Case, ...]:
    match origin.dice().sub("kind").weighted(_KINDS):
        case "graph":
            return (graph(origin),)
        case "sequence":
            return sequence(origin)
    return (single_call(origin),)
