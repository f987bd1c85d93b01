"""Recurrent networks. JAX has no cells, so they are written out, and lax.scan takes them through time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from opfarm_worker.translation.source import Expression, Operand, Rule, SourceCall

Weights: TypeAlias = Mapping[str, Expression]
"""One direction's, under WebNN's names."""
Cell: TypeAlias = Callable[..., list[str]]
"""From the call, an input, the weights and each state, to the next states."""


def _gates(call: SourceCall, x: Expression, layout: str) -> dict[str, str]:
    return dict(zip(layout, call.body.assign(f"jnp.split({x}, {len(layout)}, -1)", len(layout)), strict=True))


def _affine(x: Expression, weight: Expression, bias: Expression | None) -> str:
    return f"{x} @ {weight}.T + {bias}" if bias else f"{x} @ {weight}.T"


def _activations(call: SourceCall) -> list[str]:
    return [f"jax.nn.{name}" for name in call.step.texts("activations")]


def _gru(call: SourceCall, x: Expression, weights: Weights, hidden: Expression) -> list[str]:
    (gate, candidate), layout = _activations(call), call.step.text("layout")

    def recurrent(state: Expression) -> dict[str, str]:
        return _gates(call, _affine(state, weights["recurrentWeight"], weights.get("recurrentBias")), layout)

    new, old = _gates(call, _affine(x, weights["weight"], weights.get("bias")), layout), recurrent(hidden)
    update, reset = (call.let(f"{gate}({new[name]} + {old[name]})") for name in "zr")
    kept = (
        f"{reset} * {old['n']}" if call.step.flag("resetAfter") else recurrent(f"({reset} * {hidden})")["n"]
    )
    return [call.let(f"{update} * {hidden} + (1 - {update}) * {candidate}({new['n']} + {kept})")]


def _lstm(
    call: SourceCall, x: Expression, weights: Weights, hidden: Expression, cell: Expression
) -> list[str]:
    gate, candidate, squash = _activations(call)
    new = _affine(x, weights["weight"], weights.get("bias"))
    old = _affine(hidden, weights["recurrentWeight"], weights.get("recurrentBias"))
    gates = _gates(call, f"{new} + {old}", call.step.text("layout"))
    if peepholes := weights.get("peepholeWeight"):
        for name, peephole in _gates(call, peepholes, "iof").items():
            gates[name] += f" + {peephole} * {cell}"
    cell = call.let(f"{gate}({gates['f']}) * {cell} + {gate}({gates['i']}) * {candidate}({gates['g']})")
    return [call.let(f"{gate}({gates['o']}) * {squash}({cell})"), cell]


def _once(
    cell: Cell, call: SourceCall, x: Operand, weight: Operand, recurrent: Operand, *states: Operand
) -> list[str]:
    return cell(call, x, {"weight": weight, "recurrentWeight": recurrent, **call.named}, *states)


def _scanned(
    cell: Cell, initial: tuple[str, ...], call: SourceCall, x: Operand, weight: Operand, recurrent: Operand
) -> list[str]:
    operands = {"weight": weight, "recurrentWeight": recurrent, **call.named}
    reversals = {"forward": [False], "backward": [True], "both": [False, True]}[call.step.text("direction")]
    zeros = f"jnp.zeros({call.shape[1:]}, jnp.{x.dtype})"
    lasts, sequences = [], []
    for row, reverse in enumerate(reversals):
        given = {name: f"{operand}[{row}]" for name, operand in operands.items()}
        inside = replace(call, body=replace(call.body, lines=[]))
        states = cell(inside, "x", given, *(f"states[{index}]" for index in range(len(initial))))
        lines = (*inside.body.lines, f"return [{', '.join(states)}], {states[0]}")
        call.body.lines += ["def cell(states, x):", *(f"    {line}" for line in lines)]
        first = ", ".join(given.get(name, zeros) for name in initial)
        last, sequence = call.body.assign(f"lax.scan(cell, [{first}], {x}, reverse={reverse})", 2)
        lasts.append(last)
        sequences.append(sequence)
    outputs = [f"jnp.stack([{', '.join(f'{last}[{i}]' for last in lasts)}])" for i in range(len(initial))]
    if call.step.flag("returnSequence"):
        outputs.append(f"jnp.stack([{', '.join(sequences)}], 1)")
    return outputs


RULES: dict[str, Rule] = {
    "gru": partial(_scanned, _gru, ("initialHiddenState",)),
    "gruCell": partial(_once, _gru),
    "lstm": partial(_scanned, _lstm, ("initialHiddenState", "initialCellState")),
    "lstmCell": partial(_once, _lstm),
}
