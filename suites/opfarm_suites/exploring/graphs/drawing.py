"""A graph around one call: steps before it and after it, quantisation, and tensors with several readers."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from opfarm_suites.cases.case import Case
from opfarm_suites.exploring.calls import Unfit, draw_call
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs import quantizing
from opfarm_suites.exploring.graphs.after import AFTER, FOLDED_INTO_A_GRID, WITHOUT_WEIGHTS, After, next_layer
from opfarm_suites.exploring.graphs.before import BEFORE
from opfarm_suites.exploring.graphs.chief import Chief
from opfarm_suites.exploring.graphs.flow import FLOATS, Flow
from opfarm_suites.exploring.graphs.idioms import IDIOMS
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.exploring.single import with_layouts
from opfarm_suites.exploring.twins import with_another_option
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.tensor import DType, Shape

MOST_STEPS = 14
"""No pattern is added that would take a graph past this."""
_TRIES = 8
_FEW = 4
_FOLLOWERS: Mapping[After, int] = {**AFTER, **IDIOMS}


def graph(origin: Origin) -> Case:
    dice, dtype = origin.dice().sub("graph"), origin.dtype
    chief = _chief(dice, origin)
    if dice.chance(0.7):
        chief = chief.with_constants()
    quantised = dtype in FLOATS and chief.is_calm and dice.chance(0.45 if chief.has_weights else 0.3)
    last, *others = _quantised(dice, chief) if quantised else _plain(dice, chief)
    also = [x.source for x in others if isinstance(x.source, Call) and x.source is not last.source]
    assert isinstance(last.source, Call)
    drawn = case(origin.variant, dtype, last.source, operator=origin.operator, also=list(dict.fromkeys(also)))
    return with_layouts(dice.sub("layouts"), _with_later_outputs(dice, drawn))


def _chief(dice: Dice, origin: Origin) -> Chief:
    """A result of an element or two is soon lost in a clamp or a grid, so such a call is drawn anew."""
    for attempt in range(3):
        drawn = draw_call(dice.sub(f"call{attempt}"), origin.operator, origin.dtype, tame=True)
        chief = Chief.of(dice, drawn, origin.dtype)
        if chief.result.size >= _FEW:
            break
    return chief


def _plain(dice: Dice, chief: Chief) -> list[Flow]:
    """The outputs of a graph that is not quantised."""
    if dice.chance(0.7):
        chief = _with_producers(dice, chief)
    chief = _with_one_tensor_twice(dice, chief)
    x = chief.step()
    for _ in range(dice.weighted({0: 4, 1: 5, 2: 4, 3: 2, 4: 1}) or (0 if x.earlier else 1)):
        x = _followed(dice, x, _FOLLOWERS)
    if not x.earlier:
        x = _with_producers(dice, chief).step()
    return _with_fan_out(dice, chief, x)


def _quantised(dice: Dice, chief: Chief) -> list[Flow]:
    stored = dice.weighted(quantizing.STORED)
    if dice.chance(0.15):
        chief = _with_producers(dice, chief)
    chief, grid = quantizing.quantize_operands(dice, chief, stored)
    x = chief.step()
    if dice.chance(0.3):
        x = _followed(dice, x, FOLDED_INTO_A_GRID)
    while x.dtype in FLOATS and (dice.chance(0.9) or not x.earlier):
        grid = quantizing.next_grid(dice, x, stored, grid)
        if dice.chance(0.25):
            x = quantizing.quantized(x, grid.operands(x.dtype))
            break
        x = quantizing.snapped(dice, x, grid)
        if len(x.steps) > MOST_STEPS - 5 or dice.chance(0.7):
            break
        x = _followed(dice, x, {**WITHOUT_WEIGHTS, partial(_quantised_layer, grid): 20}, MOST_STEPS - 2)
    return _with_fan_out(dice, chief, x)


def _quantised_layer(grid: quantizing.Grid, dice: Dice, x: Flow) -> Flow:
    layer, _ = quantizing.quantize_operands(dice, next_layer(dice, x), grid.stored, first=grid)
    return layer.step()


def _attempted(draw: Callable[[], Flow], otherwise: Flow, room: int) -> Flow:
    """The first draw that suits the tensor and takes no more steps than there is room for."""
    for _ in range(_TRIES):
        with suppress(Unfit):
            result = draw()
            if len(result.steps) <= room:
                return result
    return otherwise


def _followed(dice: Dice, x: Flow, patterns: Mapping[After, int], room: int = MOST_STEPS) -> Flow:
    if x.dtype in quantizing.STORED and dice.chance(0.3 if x.dtype in (DType.INT8, DType.UINT8) else 1):
        return quantizing.as_floats(dice, x) if len(x.steps) < room else x
    return _attempted(lambda: dice.weighted(patterns)(dice, x), x, room)


def _produced(dice: Dice, x: Flow, depth: int) -> Flow:
    """Steps that stand in for the input `x`."""

    def source(shape: Shape) -> Flow:
        assert isinstance(x.source, Operand)
        given = replace(x, source=replace(x.source, shape=shape), shape=shape)
        return _produced(dice, given, depth - 1) if depth > 1 else given

    return _attempted(lambda: dice.weighted(BEFORE)(dice, x, source).but(shape=x.shape), x, depth)


def _with_producers(dice: Dice, chief: Chief) -> Chief:
    """Steps before the first operand, before another, or before both. An optimiser has rules for each."""
    first, *others = chief.tested
    keys = [first]
    if others and dice.chance(0.75):
        keys = [dice.pick(others), *dice.some(keys, 0.65)]
    depths = {1: 6, 2: 3, 3: 1}
    return chief.on({key: _produced(dice, chief.operands[key], dice.weighted(depths)) for key in keys})


def _with_one_tensor_twice(dice: Dice, chief: Chief) -> Chief:
    first, *others = chief.tested
    x = chief.operands[first]
    for key in others:
        other = chief.operands[key]
        fits = (other.shape, other.dtype) == (x.shape, x.dtype) and other.low <= x.low <= x.high <= other.high
        if fits and dice.chance(0.1):
            return chief.on({key: x})
    return chief


def _with_fan_out(dice: Dice, chief: Chief, x: Flow) -> list[Flow]:
    """`x`, and further outputs that need what an optimiser would rather fuse away or overwrite."""
    outputs = [x]
    while len(outputs) < 3 and dice.chance(0.3 if x.earlier else 0.8):
        room = MOST_STEPS - len({each.source for output in outputs for each in output.steps})
        inner = dice.pick(x.earlier or x.steps)
        match dice.weighted({"output": 3, "branch": 3, "sibling": 2}):
            case "branch":
                outputs.append(_followed(dice, inner, AFTER, len(inner.steps) + room))
            case "sibling" if room > 0:
                outputs.append(_sibling(dice, chief))
            case _:
                outputs.append(inner)
    return outputs


def _sibling(dice: Dice, chief: Chief) -> Flow:
    """The chief once more on the same operands, but for one option or for its first operand."""
    first = chief.tested[0]
    x = chief.operands[first]
    if dice.chance(0.6):
        with suppress(Unfit):
            changed = with_another_option(dice.sub(dice.word()), chief.call, x.dtype)
            return chief.with_options_of(changed).step()
    return chief.on({first: x.fresh(x.shape, x.low, x.high, constant=False)}).step()


def _with_later_outputs(dice: Dice, drawn: Case) -> Case:
    """Steps read only the first result of an operator that has several. The others are mostly outputs."""
    later = [name for step in drawn.steps for name in step.outputs[1:] if name not in drawn.outputs]
    return drawn.but(outputs=(*drawn.outputs, *dice.some(later, 0.7))) if later else drawn
