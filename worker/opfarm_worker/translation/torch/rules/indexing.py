"""Gathers and scatters. WebNN clamps an index that is out of range, where PyTorch makes it an error."""

from opfarm_worker.translation.source import Expression, Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall


def _in_range(indices: Expression, size: int) -> str:
    """Few of PyTorch's functions count a negative index from the end."""
    return f"{indices}.long().clamp({-size}, {size - 1}) % {size}"


def _gather(call: TorchCall, x: Operand, indices: Operand) -> str:
    axis = call.step.integer("axis")
    places = _in_range(f"{indices}.flatten()", x.shape[axis])
    return f"torch.index_select({x}, {axis}, {places}).reshape({call.shape})"


def _gather_elements(call: TorchCall, x: Operand, indices: Operand) -> str:
    axis = call.step.integer("axis")
    return f"torch.gather({x}, {axis}, {_in_range(indices, x.shape[axis])})"


def _scatter_elements(call: TorchCall, x: Operand, indices: Operand, updates: Operand) -> str:
    axis = call.step.integer("axis")
    return f"torch.scatter({x}, {axis}, {_in_range(indices, x.shape[axis])}, {updates})"


def _coordinates(call: TorchCall, x: Operand, indices: Operand) -> str:
    """A vector for each of the axes that the indices address."""
    depth = indices.shape[-1]
    rows = call.let(f"{indices}.reshape(-1, {depth})")
    return ", ".join(_in_range(f"{rows}[:, {axis}]", x.shape[axis]) for axis in range(depth))


def _scatter_nd(call: TorchCall, x: Operand, indices: Operand, updates: Operand) -> str:
    slices = (-1, *x.shape[indices.shape[-1] :])
    return f"torch.index_put({x}, [{_coordinates(call, x, indices)}], {updates}.reshape({slices}))"


RULES: dict[str, Rule] = {
    "gather": _gather,
    "gatherElements": _gather_elements,
    "gatherND": lambda call, x, indices: f"{x}[{_coordinates(call, x, indices)}].reshape({call.shape})",
    "scatterElements": _scatter_elements,
    "scatterND": _scatter_nd,
}
