"""GRU and LSTM, unrolled over their steps. The input's share of the gates is one product for all steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from opfarm_suites.graph import Step
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.assembly import concat
from opfarm_worker.lowering.expression.folds import dot
from opfarm_worker.lowering.expression.functions import tanh
from opfarm_worker.lowering.expression.tensor import Tensor
from opfarm_worker.lowering.rules.activation import relu, sigmoid

Activation: TypeAlias = Callable[[Tensor], Tensor]
State: TypeAlias = tuple[Tensor, ...]
"""The hidden state, then for LSTM the cell state."""

_ACTIVATIONS: dict[str, Activation] = {"relu": relu, "sigmoid": sigmoid, "tanh": tanh}


@dataclass(frozen=True)
class Layer:
    """The parameters of one direction."""

    step: Step
    weight: Tensor
    recurrent_weight: Tensor
    named: Mapping[str, Tensor]

    @property
    def activations(self) -> list[Activation]:
        return [_ACTIVATIONS[name] for name in self.step.texts("activations")]

    def from_input(self, x: Tensor) -> Tensor:
        return _affine(x, self.weight, self.named.get("bias"), slice(None))

    def from_hidden(self, hidden: Tensor, gates: slice = slice(None)) -> Tensor:
        return _affine(hidden, self.recurrent_weight, self.named.get("recurrentBias"), gates)


Cell: TypeAlias = Callable[[Layer, Tensor, State], State]
"""One step, from the input's share of the gates and the state before."""


def _gru_step(layer: Layer, incoming: Tensor, state: State) -> State:
    (hidden,), (gate, candidate) = state, layer.activations
    both, new = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
    gates = _split(gate(incoming[:, both] + layer.from_hidden(hidden, both)), layer.step.text("layout")[:2])
    if layer.step.flag("resetAfter"):
        recalled = gates["r"] * layer.from_hidden(hidden, new)
    else:
        recalled = layer.from_hidden(gates["r"] * hidden, new)
    return (gates["z"] * hidden + (1 - gates["z"]) * candidate(incoming[:, new] + recalled),)


def _lstm_step(layer: Layer, incoming: Tensor, state: State) -> State:
    (hidden, cell), (gate, candidate, output) = state, layer.activations
    sums = _split(incoming + layer.from_hidden(hidden), layer.step.text("layout"))
    if "peepholeWeight" in layer.named:
        # In WebNN all three peepholes see the old cell state. In ONNX the output gate sees the new one.
        for name, weight in _split(layer.named["peepholeWeight"], "iof").items():
            sums[name] += weight * cell
    cell = gate(sums["f"]) * cell + gate(sums["i"]) * candidate(sums["g"])
    return gate(sums["o"]) * output(cell), cell


def _once(
    cell: Cell, call: LoweringCall, x: Tensor, weight: Tensor, recurrent: Tensor, *state: Tensor
) -> State:
    layer = Layer(call.step, weight, recurrent, call.named)
    return cell(layer, layer.from_input(x), state)


def _unroll(
    cell: Cell, initial: tuple[str, ...], call: LoweringCall, x: Tensor, weight: Tensor, recurrent: Tensor
) -> list[Tensor]:
    """The final states, then if asked for the hidden state at every step."""
    steps, batch, features = x.shape
    zeros = x.like(0).broadcast(call.shape[1:])
    finals, histories = [], []
    for direction in range(weight.shape[0]):
        named = {role: tensor[direction] for role, tensor in call.named.items()}
        layer = Layer(call.step, weight[direction], recurrent[direction], named)
        incoming = layer.from_input(x.reshape(steps * batch, features))
        order = -1 if direction == 1 or call.step.text("direction") == "backward" else 1
        state = tuple(named.get(role, zeros) for role in initial)
        history = []
        for time in range(steps)[::order]:
            state = cell(layer, incoming[time * batch : (time + 1) * batch], state)
            history.append(state[0][None, None])
        finals.append([part[None] for part in state])
        histories.append(history[::order])
    results = [concat(parts, 0) for parts in zip(*finals, strict=True)]
    if call.step.flag("returnSequence"):
        results.append(concat([concat(history, 0) for history in histories], 1))
    return results


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None, rows: slice) -> Tensor:
    product = dot(x, weight[rows].T).to(x.builder.compute_type(weight.dtype))
    return product if bias is None else product + bias[rows]


def _split(x: Tensor, names: str) -> dict[str, Tensor]:
    """Equal parts of the last axis, one for each letter."""
    size = x.shape[-1] // len(names)
    return {name: x[..., i * size : (i + 1) * size] for i, name in enumerate(names)}


RULES: dict[str, Lowering] = {
    "gru": partial(_unroll, _gru_step, ("initialHiddenState",)),
    "gruCell": partial(_once, _gru_step),
    "lstm": partial(_unroll, _lstm_step, ("initialHiddenState", "initialCellState")),
    "lstmCell": partial(_once, _lstm_step),
}
