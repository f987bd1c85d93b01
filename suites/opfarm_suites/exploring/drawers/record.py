"""A call of any operator, from nothing but its record."""

from opfarm_suites.exploring.draw import Draw
from opfarm_suites.exploring.sizes import DISPATCH_LIMIT, USUAL_LIMIT, broadcast_from
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.definition import Kind, Operator
from opfarm_suites.operators.samples import Group, Sampler
from opfarm_suites.tensor import MAX_ELEMENTS, Shape


def from_record(draw: Draw) -> Call:
    """Operands that are all alike need no sample. Only the record's samples know how others are related."""
    operator = draw.operator
    if operator.named or operator.other_dtypes or (len(operator.operands) > 1 and not operator.elementwise):
        return from_sample(draw)
    first, *rest = broadcasting(draw, len(operator.operands), _limit(operator))
    x = draw.x(first)
    return draw.call(
        x, *(x if shape == first and draw.dice.chance(0.1) else draw.other(*shape) for shape in rest)
    )


def _limit(operator: Operator) -> int:
    """The longest axis whose reference takes about a second."""
    if operator.kind in (Kind.MOVE, Kind.EXACT, Kind.ROUNDED):
        return MAX_ELEMENTS
    return (
        DISPATCH_LIMIT if operator.elementwise or Group.REDUCTION in operator.samples.groups else USUAL_LIMIT
    )


def broadcasting(draw: Draw, count: int, limit: int = USUAL_LIMIT) -> list[Shape]:
    """Shapes that broadcast together, with the tested operand's first. Any of them may be the smaller."""
    shape = draw.shape(limit=limit)
    shapes = [shape, *(broadcast_from(draw.dice, shape) for _ in range(count - 1))]
    if draw.on is not None or count == 1 or draw.dice.chance(0.55):
        return shapes
    if draw.dice.chance(0.5):
        shapes[0] = broadcast_from(draw.dice, shape)
    return draw.dice.shuffled(shapes)


def from_sample(draw: Draw) -> Call:
    """The typical call at a drawn size, or one of the variants, with some options and operands changed."""
    dice, operator = draw.dice, draw.operator
    variants = [each for _, each in operator.samples.variants(Sampler(operator.name, draw.dtype, draw.data))]
    if variants and dice.chance(0.3):
        result = dice.pick(variants)
    else:
        rows, columns = draw.sizes(2, 2**11, 2048)
        result = typical(operator.name, draw.dtype, (rows, columns), draw.data, dice.below(2))
    x = result.inputs[0]
    assert isinstance(x, Operand)
    redrawn = {
        name: draw.option(name, len(x.shape))
        for name in operator.parameters
        if dice.sub(f"{name}?").chance(0.6)
    }
    left_out = dict.fromkeys(role for role in result.named if dice.sub(f"{role}?").chance(0.4))
    return result.but(**redrawn, **left_out)
