"""The values that a model is run on: those that the user gives, and valid ones for its other inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opfarm_suites.errors import BadInput
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.feeds.fitting import by_name, fit
from opfarm_suites.models.feeds.making import Maker
from opfarm_suites.models.feeds.roles import role_of
from opfarm_suites.models.feeds.signature import Wanted
from opfarm_suites.models.feeds.sizes import Sizes
from opfarm_suites.models.feeds.uses import Uses
from opfarm_suites.models.limits import MAX_MADE_ELEMENTS
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.options import ModelOptions
from opfarm_suites.tensor import Shape

_MOST_NAMED = 4


@dataclass(frozen=True)
class Feeds:
    values: dict[str, Value]
    notes: tuple[str, ...]
    """What was chosen for the user."""


def feeds_for(loaded: Loaded, options: ModelOptions) -> Feeds:
    declared = {each.name: each for each in loaded.model.graph.input}
    given = by_name(options.inputs, declared, loaded.weights)
    uses = Uses(loaded)
    inputs = [
        Wanted.of(each) for name, each in declared.items() if name in given or name not in loaded.weights
    ]
    roles = {wanted.name: role_of(wanted, uses) for wanted in inputs}
    sizes = Sizes(inputs, roles, uses, options.dims)
    values, fills, notes = fit(inputs, given, sizes)
    chosen = sizes.choose(values | fills)
    made = [wanted for wanted in inputs if wanted.name not in values]
    shapes = {wanted.name: sizes.shape_of(wanted) for wanted in inputs}
    _require_room({wanted.name: shapes[wanted.name] for wanted in made})
    maker = Maker(roles, uses, sizes, shapes)
    values |= {wanted.name: maker.make(wanted, fills.get(wanted.name)) for wanted in made}
    if note := _what_was_made([wanted.name for wanted in made if wanted.name not in fills], chosen):
        notes.append(note)
    return Feeds({wanted.name: values[wanted.name] for wanted in inputs}, tuple(notes))


def _require_room(shapes: Mapping[str, Shape]) -> None:
    if (total := sum(map(math.prod, shapes.values()))) > MAX_MADE_ELEMENTS:
        largest = max(shapes, key=lambda name: math.prod(shapes[name]))
        raise BadInput(
            f"its inputs would have {total:,} elements, over the limit of {MAX_MADE_ELEMENTS:,}. "
            f"{largest!r} is {list(shapes[largest])}. Make it smaller with --dim, or give it with --input."
        )


def _what_was_made(made: Sequence[str], chosen: Mapping[str, int]) -> str:
    sizes = _listed([f"{name}={size}" for name, size in chosen.items()])
    if made and chosen:
        return f"made up {_listed(made)}, with {sizes}. --input NAME=FILE and --dim NAME=N change that."
    if made:
        return f"made up {_listed(made)}. --input NAME=FILE gives your own."
    return f"chose {sizes}. --dim NAME=N changes that." if chosen else ""


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
