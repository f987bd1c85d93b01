"""Recurrent networks, unrolled. tf.basicLSTMCell has no choice of activations and no peepholes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation

Weights: TypeAlias = Mapping[str, Tensor]
"""One direction's, under WebNN's names."""
Cell: TypeAlias = Callable[..., list[Tensor]]
"""From the call, an input, the weights and each state, to the next states."""


def _gates(x: Tensor, layout: str, axis: int = 1) -> dict[str, Tensor]:
    parts = x.tf.split(x, len(layout), axis)
    return {gate: parts.pick(index) for index, gate in enumerate(layout)}


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = x.tf.matMul(x, weight, False, True)
    return product + bias if bias else product


def _activations(call: TfjsCall) -> list[Callable[[Tensor], Tensor]]:
    return [getattr(call.tf, name) for name in call.step.texts("activations")]


def _gru(call: TfjsCall, x: Tensor, weights: Weights, hidden: Tensor) -> list[Tensor]:
    (gate, candidate), layout = _activations(call), call.step.text("layout")

    def recurrent(state: Tensor) -> dict[str, Tensor]:
        return _gates(_affine(state, weights["recurrentWeight"], weights.get("recurrentBias")), layout)

    new, old = _gates(_affine(x, weights["weight"], weights.get("bias")), layout), recurrent(hidden)
    update, reset = gate(new["z"] + old["z"]), gate(new["r"] + old["r"])
    kept = reset * old["n"] if call.step.flag("resetAfter") else recurrent(reset * hidden)["n"]
    return [update * hidden + (call.tf.lift(1.0) - update) * candidate(new["n"] + kept)]


def _lstm(call: TfjsCall, x: Tensor, weights: Weights, hidden: Tensor, cell: Tensor) -> list[Tensor]:
    gate, candidate, squash = _activations(call)
    new = _affine(x, weights["weight"], weights.get("bias"))
    old = _affine(hidden, weights["recurrentWeight"], weights.get("recurrentBias"))
    gates = _gates(new + old, call.step.text("layout"))
    if peepholes := weights.get("peepholeWeight"):
        for name, peephole in _gates(peepholes, "iof", axis=0).items():
            gates[name] += peephole * cell
    cell = gate(gates["f"]) * cell + gate(gates["i"]) * candidate(gates["g"])
    return [gate(gates["o"]) * squash(cell), cell]


def _once(
    cell: Cell, call: TfjsCall, x: Operand, weight: Operand, recurrent: Operand, *states: Operand
) -> list[Tensor]:
    return cell(call, x, {"weight": weight, "recurrentWeight": recurrent, **call.named}, *states)


def _unrolled(
    cell: Cell, initial: tuple[str, ...], call: TfjsCall, x: Operand, weight: Operand, recurrent: Operand
) -> list[Tensor]:
    tf, step = call.tf, call.step
    inputs = tf.unstack(x)
    operands = {"weight": weight, "recurrentWeight": recurrent, **call.named}
    rows = {name: tf.unstack(operand) for name, operand in operands.items()}
    lasts, sequences = [], []
    for row, way in enumerate({"forward": [1], "backward": [-1], "both": [1, -1]}[step.text("direction")]):
        given = {name: parts.pick(row) for name, parts in rows.items()}
        states = [given.get(name) or tf.zeros(call.shape[1:]) for name in initial]
        hidden = []
        for time in range(x.shape[0])[::way]:
            states = cell(call, inputs.pick(time), given, *states)
            hidden.append(states[0])
        lasts.append(states)
        sequences.append(hidden[::way])
    outputs = [tf.stack(state) for state in zip(*lasts, strict=True)]
    if step.flag("returnSequence"):
        outputs.append(tf.stack([tf.stack(hidden) for hidden in sequences], 1))
    return outputs


RULES: dict[str, Translation] = {
    "gru": partial(_unrolled, _gru, ("initialHiddenState",)),
    "gruCell": partial(_once, _gru),
    "lstm": partial(_unrolled, _lstm, ("initialHiddenState", "initialCellState")),
    "lstmCell": partial(_once, _lstm),
}
