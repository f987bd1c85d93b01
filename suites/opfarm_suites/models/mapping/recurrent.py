"""GRU and LSTM. Peepholes do not map: ONNX's output gate sees the new cell state, and WebNN's the old."""

from opfarm_suites.graph import Option
from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require

_DIRECTIONS = {"forward": "forward", "reverse": "backward", "bidirectional": "both"}


def _activations(node: Mapper, directions: int) -> tuple[str, ...] | None:
    """ONNX lists them for each direction, and WebNN has one list for both."""
    if (listed := node.setting("activations")) is None:
        return None
    first, *others = listed.reshape(directions, -1).tolist()
    require(all(other == first for other in others))
    return tuple(name.decode().lower() for name in first)


def _network(node: Mapper, operator: str, **own: Term | Option | None) -> list[Term]:
    x, weight, recurrent = map(node.operand, range(3))
    steps, direction = x.shape[0], node.text("direction")
    require(direction in _DIRECTIONS and set(node.integers("sequence_lens", [steps])) == {steps})
    biases = (
        node.step_with_outputs("split", node.operand(3), splits=2, axis=1) if node.has(3) else [None, None]
    )
    *states, sequence = node.step_with_outputs(
        operator,
        x,
        weight,
        recurrent,
        steps=steps,
        hiddenSize=node.integer("hidden_size", recurrent.shape[-1]),
        bias=biases[0],
        recurrentBias=biases[1],
        initialHiddenState=node.optional(5),
        returnSequence=True,
        direction=_DIRECTIONS[direction],
        activations=_activations(node, weight.shape[0]),
        **own,
    )
    return [sequence, *states]


RULES: dict[str, Rule] = {
    "GRU": lambda node: _network(node, "gru", layout="zrn", resetAfter=node.flag("linear_before_reset")),
    "LSTM": lambda node: _network(node, "lstm", layout="iofg", initialCellState=node.optional(6)),
}
