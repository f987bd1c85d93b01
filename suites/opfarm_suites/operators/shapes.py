"""The rules about shapes that several operators share."""

from itertools import zip_longest

from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import MAX_RANK, Shape, TensorType

HAS_AN_AXIS = range(1, MAX_RANK + 1)
HAS_TWO_AXES = range(2, MAX_RANK + 1)


def broadcast(*shapes: Shape) -> Shape:
    sizes = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(set(column) - {1}) > 1:
            listed = " and ".join(str(list(shape)) for shape in shapes)
            raise BadInput(f"the shapes {listed} cannot be broadcast together")
        sizes.append(max(column))
    return tuple(reversed(sizes))


def broadcast_operands(*operands: TensorType) -> Shape:
    return broadcast(*(operand.shape for operand in operands))


def require_broadcast(name: str, operand: TensorType, shape: Shape) -> None:
    pairs = zip(reversed(operand.shape), reversed(shape), strict=False)
    if len(operand.shape) > len(shape) or any(size not in (1, target) for size, target in pairs):
        raise BadInput(f"{name} is {operand}, which cannot be broadcast to {list(shape)}")


def require_shape(shape: Shape, **operands: TensorType | None) -> None:
    """Each of the operands that is given must have this shape."""
    for name, operand in operands.items():
        if operand is not None and operand.shape != shape:
            raise BadInput(f"{name} is {operand}, but must have the shape {list(shape)}")


def require_rank(name: str, operand: TensorType, ranks: range) -> None:
    if len(operand.shape) not in ranks:
        wanted = f"{ranks.start}" if len(ranks) == 1 else f"{ranks.start} to {ranks[-1]}"
        raise BadInput(f"{name} is {operand}, but must have rank {wanted}")


def rank(only: int) -> range:
    return range(only, only + 1)


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
