"""Recurrent networks, by the functions that `nn.GRU`, `nn.LSTM` and their cells call.

Those have fixed activations, no peepholes, and a GRU's reset after the product. Any other network is
written out step by step.
"""

from collections.abc import Sequence

from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall, wide

_GATES = {"gru": "rzn", "lstm": "ifgo"}
"""PyTorch's orders, in WebNN's letters."""
_ACTIVATIONS = {"gru": ("sigmoid", "tanh"), "lstm": ("sigmoid", "tanh", "tanh")}
_STATES = {"gru": ("initialHiddenState",), "lstm": ("initialHiddenState", "initialCellState")}
_BACKWARD = {"forward": [False], "backward": [True], "both": [False, True]}


class _Layer:
    """The weights of one direction, with their gates in PyTorch's order. `row` picks the direction."""

    def __init__(self, call: TorchCall, weight: Operand, recurrent: Operand, row: str = "") -> None:
        step = call.step
        self.call, self.kind = call, step.operator.removesuffix("Cell")
        self.activations = step.texts("activations")
        self.reset_before = self.kind == "gru" and not step.flag("resetAfter")
        peepholes = call.named.get("peepholeWeight")
        self.fused = self.activations == _ACTIVATIONS[self.kind] and not (self.reset_before or peepholes)
        self.peepholes = peepholes and f"{wide(peepholes)}{row}"
        layout, gates = step.text("layout"), _GATES[self.kind]
        order = [layout.index(gate) for gate in gates]
        reorder = "" if layout == gates else f".unflatten(0, ({len(gates)}, -1))[{order}].flatten(0, 1)"
        zeros = f"{self.held(weight)}.new_zeros({weight.shape[-2]})"
        operands = (weight, recurrent, call.named.get("bias"), call.named.get("recurrentBias"))
        self.weights = [call.let(f"{self.held(x)}{row}{reorder}" if x else zeros) for x in operands]

    def held(self, x: Operand) -> str:
        return str(x) if self.fused else wide(x)

    def advance(self, x: str, states: Sequence[str]) -> list[str]:
        """The states after one step."""
        if not self.fused:
            return self._gru(x, *states) if self.kind == "gru" else self._lstm(x, *states)
        arguments = f"{x}, {_packed(states)}, {', '.join(self.weights)}"
        return self.call.body.assign(f"torch.{self.kind}_cell({arguments})", len(states))

    def run(self, x: str, states: Sequence[str]) -> list[str]:
        """The hidden state after each step, and then the last of each state."""
        if self.fused:
            initial = _packed([f"{state}[None]" for state in states])
            settings = "has_biases=True, num_layers=1, dropout=0.0, train=False, bidirectional=False"
            arguments = f"{x}, {initial}, [{', '.join(self.weights)}], {settings}, batch_first=False"
            sequence, *lasts = self.call.body.assign(f"torch.{self.kind}({arguments})", 1 + len(states))
            return [sequence, *(f"{last}[0]" for last in lasts)]
        hidden = []
        for time in range(self.call.step.integer("steps")):
            states = self.advance(f"{x}[{time}]", states)
            hidden.append(states[0])
        return [_stacked(hidden), *states]

    def _gru(self, x: str, hidden: str) -> list[str]:
        body, (gate, candidate) = self.call.body, self.activations
        weight, recurrent, bias, recurrent_bias = self.weights
        new_r, new_z, new_n = body.assign(f"F.linear({x}, {weight}, {bias}).chunk(3, 1)", 3)
        old_r, old_z, old_n = body.assign(f"F.linear({hidden}, {recurrent}, {recurrent_bias}).chunk(3, 1)", 3)
        r, z = f"torch.{gate}({new_r} + {old_r})", self.call.let(f"torch.{gate}({new_z} + {old_z})")
        kept = f"{r} * {old_n}"
        if self.reset_before:
            kept = f"F.linear({r} * {hidden}, {recurrent}, {recurrent_bias}).chunk(3, 1)[2]"
        return body.assign(f"{z} * {hidden} + (1 - {z}) * torch.{candidate}({new_n} + {kept})")

    def _lstm(self, x: str, hidden: str, cell: str) -> list[str]:
        body, (gate, candidate, squash) = self.call.body, self.activations
        weight, recurrent, bias, recurrent_bias = self.weights
        both = f"F.linear({x}, {weight}, {bias}) + F.linear({hidden}, {recurrent}, {recurrent_bias})"
        i, f, g, o = body.assign(f"({both}).chunk(4, 1)", 4)
        if self.peepholes:
            peepholes = body.assign(f"{self.peepholes}.chunk(3)", 3)
            i, o, f = (f"{total} + {p} * {cell}" for total, p in zip((i, o, f), peepholes, strict=True))
        cell = self.call.let(f"torch.{gate}({f}) * {cell} + torch.{gate}({i}) * torch.{candidate}({g})")
        return [self.call.let(f"torch.{gate}({o}) * torch.{squash}({cell})"), cell]


def _packed(states: Sequence[str]) -> str:
    """A GRU takes its one state, and an LSTM a pair."""
    return states[0] if len(states) == 1 else f"({', '.join(states)})"


def _stacked(parts: Sequence[str], axis: int = 0) -> str:
    return f"torch.stack([{', '.join(parts)}], {axis})"


def _cell(call: TorchCall, x: Operand, weight: Operand, recurrent: Operand, *states: Operand) -> list[str]:
    layer = _Layer(call, weight, recurrent)
    return list(map(call.narrowed, layer.advance(layer.held(x), list(map(layer.held, states)))))


def _network(call: TorchCall, x: Operand, weight: Operand, recurrent: Operand) -> list[str]:
    sequences, lasts = [], []
    for row, backward in enumerate(_BACKWARD[call.step.text("direction")]):
        layer = _Layer(call, weight, recurrent, f"[{row}]")
        flip = ".flip(0)" if backward else ""
        steps = call.let(f"{layer.held(x)}{flip}")
        given = map(call.named.get, _STATES[layer.kind])
        zeros = f"{steps}.new_zeros({call.shape[1:]})"
        states = [f"{layer.held(state)}[{row}]" if state else zeros for state in given]
        sequence, *last = layer.run(steps, states)
        sequences.append(sequence + flip)
        lasts.append(last)
    outputs = [_stacked(state) for state in zip(*lasts, strict=True)]
    if call.step.flag("returnSequence"):
        outputs.append(_stacked(sequences, 1))
    return list(map(call.narrowed, outputs))


RULES: dict[str, Rule] = {"gru": _network, "gruCell": _cell, "lstm": _network, "lstmCell": _cell}
