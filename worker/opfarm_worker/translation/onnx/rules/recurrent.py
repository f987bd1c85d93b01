"""Recurrent networks. A cell is a network of one step in one direction."""

from functools import partial

import numpy as np

from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.call import ABSENT, Attribute, OnnxCall, Operand, Rule

_GATES = {"GRU": "zrn", "LSTM": "iofg"}
"""ONNX's orders, in WebNN's letters."""
_STATES = {"GRU": ("initialHiddenState",), "LSTM": ("initialHiddenState", "initialCellState")}
_DIRECTIONS = {"forward": "forward", "backward": "reverse", "both": "bidirectional"}


def _recurrent(operator: str, call: OnnxCall, *, cell: bool) -> list[str]:
    step, gates = call.step, _GATES[operator]
    size, layout = step.integer("hiddenSize"), step.text("layout")
    direction = "forward" if cell else step.text("direction")
    directions = 2 if direction == "both" else 1

    def operand(which: Operand) -> str:
        name = call.operand(which)
        return call.reshaped(name, (1, *call.type(which).shape)) if name and cell else name

    def by_gate(which: Operand) -> str:
        if not (name := operand(which)):
            return call.constant(np.zeros((directions, len(gates) * size)))
        if layout == gates:
            return name
        rows = [layout.index(gate) * size + row for gate in gates for row in range(size)]
        return call.node("Gather", name, call.integers(rows), axis=1)

    has_bias = "bias" in step.named or "recurrentBias" in step.named
    bias = call.node("Concat", by_gate("bias"), by_gate("recurrentBias"), axis=1) if has_bias else ABSENT
    states = [operand(3 + i if cell else name) for i, name in enumerate(_STATES[operator])]
    inputs = [operand(0), by_gate(1), by_gate(2), bias, ABSENT, *states]
    attributes: dict[str, Attribute] = {
        "hidden_size": size,
        "direction": _DIRECTIONS[direction],
        "activations": [name.capitalize() for name in step.texts("activations")] * directions,
    }
    if operator == "GRU":
        attributes["linear_before_reset"] = step.flag("resetAfter")
    elif "peepholeWeight" in step.named:
        _require_no_output_peephole(call, size)
        inputs.append(operand("peepholeWeight"))

    sequence, *lasts = call.node_with(1 + len(states), operator, *inputs, **attributes)
    if cell:
        return [call.reshaped(last, call.output.shape) for last in lasts]
    return [*lasts, sequence] if step.flag("returnSequence") else lasts


def _require_no_output_peephole(call: OnnxCall, size: int) -> None:
    weights = call.values("peepholeWeight")
    if weights is None or weights[..., size : 2 * size].any():
        raise Unsupported("the output gate's peephole sees the new cell state in ONNX, and the old in WebNN")


RULES: dict[str, Rule] = {
    "gru": partial(_recurrent, "GRU", cell=False),
    "gruCell": partial(_recurrent, "GRU", cell=True),
    "lstm": partial(_recurrent, "LSTM", cell=False),
    "lstmCell": partial(_recurrent, "LSTM", cell=True),
}
