"""Recurrent networks, and their single steps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TypeAlias

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Option
from opfarm_suites.numerics.formulas import Floats, stack, stored
from opfarm_suites.operators.calls import Call, call
from opfarm_suites.operators.definition import Budget, Kind, Operator, per_type
from opfarm_suites.operators.parameters import choice, choices, flag, integer
from opfarm_suites.operators.samples import Data, Group, Sampler, Samples, Variants, spell, uniform
from opfarm_suites.operators.shapes import rank, require_shape
from opfarm_suites.operators.webnn.activation import relu, sigmoid
from opfarm_suites.operators.webnn.matrix import matmul
from opfarm_suites.tensor import Shape, TensorType

_Cell: TypeAlias = Callable[..., Floats | list[Floats]]

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {"relu": relu, "sigmoid": sigmoid, "tanh": np.tanh}


def _gates(x: Floats, layout: str) -> dict[str, Floats]:
    """The parts of the last axis, by the letter that each has in the layout."""
    size = x.shape[-1] // len(layout)
    return {gate: x[..., i * size : (i + 1) * size] for i, gate in enumerate(layout)}


@dataclass(frozen=True)
class _Options:
    """The options of a cell. Only a GRU has `reset_after`, and only an LSTM has peepholes."""

    layout: str
    activations: Sequence[str]
    reset_after: bool = False
    bias: Floats | None = None
    recurrent_bias: Floats | None = None
    peephole_weight: Floats | None = None

    def of_direction(self, row: int) -> "_Options":
        operands = (self.bias, self.recurrent_bias, self.peephole_weight)
        rows = (None if operand is None else operand[row] for operand in operands)
        return _Options(self.layout, self.activations, self.reset_after, *rows)


def _gru_cell(x: Floats, weight: Floats, recurrent: Floats, hidden: Floats, options: _Options) -> Floats:
    gate, candidate = (_ACTIVATIONS[name] for name in options.activations)
    new = _gates(matmul(x, weight.transpose(), options.bias), options.layout)
    old = _gates(matmul(hidden, recurrent.transpose(), options.recurrent_bias), options.layout)
    z, r = gate(new["z"] + old["z"]), gate(new["r"] + old["r"])
    if options.reset_after:
        kept = r * old["n"]
    else:
        kept = _gates(matmul(r * hidden, recurrent.transpose(), options.recurrent_bias), options.layout)["n"]
    return z * hidden + (1 - z) * candidate(new["n"] + kept)


def _lstm_cell(
    x: Floats, weight: Floats, recurrent: Floats, hidden: Floats, cell: Floats, options: _Options
) -> list[Floats]:
    gate, candidate, squash = (_ACTIVATIONS[name] for name in options.activations)
    new = matmul(x, weight.transpose(), options.bias)
    gates = _gates(new + matmul(hidden, recurrent.transpose(), options.recurrent_bias), options.layout)
    if options.peephole_weight is not None:
        # In WebNN the output gate too sees the old cell state. In ONNX it sees the new one.
        gates |= {name: gates[name] + p * cell for name, p in _gates(options.peephole_weight, "iof").items()}
    cell = gate(gates["f"]) * cell + gate(gates["i"]) * candidate(gates["g"])
    return [gate(gates["o"]) * squash(cell), cell]


def _unrolled(
    cell: _Cell,
    x: Floats,
    *weights: Floats,
    options: _Options,
    direction: str,
    return_sequence: bool,
    initial_hidden_state: Floats | None = None,
    initial_cell_state: Floats | None = None,
) -> list[Floats]:
    """The last of each state, and on request every hidden state. Operands have one row per direction."""
    lasts, sequences = [], []
    initial = [initial_hidden_state, initial_cell_state][: _state_count(options.layout)]
    zeros = np.zeros((x.shape[1], weights[1].shape[2]))
    for row, way in enumerate({"forward": [1], "backward": [-1], "both": [1, -1]}[direction]):
        states = [zeros if state is None else state[row] for state in initial]
        given = options.of_direction(row)
        hidden = []
        for time in range(x.shape[0])[::way]:
            advanced = cell(x[time], *(w[row] for w in weights), *states, options=given)
            states = advanced if isinstance(advanced, list) else [advanced]
            hidden.append(states[0])
        lasts.append(states)
        sequences.append(hidden[::way])
    outputs = [stack(state) for state in zip(*lasts, strict=True)]
    return [*outputs, stack([stack(hidden) for hidden in sequences], 1)] if return_sequence else outputs


def _state_count(layout: str) -> int:
    """An LSTM, which has four gates, keeps a cell state beside the hidden one."""
    return 2 if len(layout) == 4 else 1


def _storing(cell: _Cell) -> _Cell:
    """For the allowance: between time steps, an implementation may keep the states in the tested type."""
    return lambda x, weight, recurrent, *states, options: cell(
        x, weight, recurrent, *map(stored, states), options
    )


def _shapes(
    x: TensorType,
    weight: TensorType,
    recurrent: TensorType,
    hidden: TensorType | None = None,
    cell: TensorType | None = None,
    *,
    hidden_size: int,
    layout: str,
    steps: int | None = None,
    direction: str | None = None,
    return_sequence: bool = False,
    bias: TensorType | None = None,
    recurrent_bias: TensorType | None = None,
    peephole_weight: TensorType | None = None,
    initial_hidden_state: TensorType | None = None,
    initial_cell_state: TensorType | None = None,
) -> list[Shape]:
    """For all four operators. A cell has no steps and no axis of directions."""
    if steps is not None and steps != x.shape[0]:
        raise BadInput(f"option steps: is {steps}, but input is {x} and so has {x.shape[0]}")
    rows = () if direction is None else (2 if direction == "both" else 1,)
    gates = (*rows, len(layout) * hidden_size)
    state = (*rows, x.shape[-2], hidden_size)
    require_shape((*gates, x.shape[-1]), weight=weight)
    require_shape((*gates, hidden_size), recurrentWeight=recurrent)
    require_shape(gates, bias=bias, recurrentBias=recurrent_bias)
    require_shape((*rows, 3 * hidden_size), peepholeWeight=peephole_weight)
    require_shape(state, hiddenState=hidden, initialHiddenState=initial_hidden_state)
    require_shape(state, cellState=cell, initialCellState=initial_cell_state)
    states = [state] * _state_count(layout)
    return [*states, (x.shape[0], *state)] if return_sequence else states


def recurrent(
    operator: str,
    data: Data,
    *,
    batch: int,
    width: int,
    hidden: int,
    steps: int = 3,
    direction: str | None = None,
) -> Call:
    """A sample call with every optional operand. A cell ignores `steps` and `direction`."""
    is_lstm, is_cell = operator.startswith("lstm"), operator.endswith("Cell")
    gates = (4 if is_lstm else 3) * hidden
    lead = () if is_cell else (2 if direction == "both" else 1,)
    weights = data.other(*lead, gates, width), data.other(*lead, gates, hidden)
    states = {"initialHiddenState": data.other(*lead, batch, hidden)}
    named = {"bias": data.other(*lead, gates), "recurrentBias": data.other(*lead, gates)}
    if is_lstm:
        states["initialCellState"] = data.other(*lead, batch, hidden)
        named["peepholeWeight"] = data.other(*lead, 3 * hidden)
    if is_cell:
        result = call(operator, data.x(batch, width), *weights, *states.values(), **named)
    else:
        x = data.x(steps, batch, width)
        result = call(operator, x, *weights, steps=steps, direction=direction, **named, **states)
    return result.but(hiddenSize=hidden)


def _samples(*choices: Mapping[str, Option], twins: Mapping[str, Option]) -> Samples:
    def typical(s: Sampler) -> Call:
        return recurrent(s.operator, s.data, batch=s.rows, width=s.columns, hidden=min(s.columns, 8))

    def variants(s: Sampler) -> Variants:
        sized = partial(recurrent, s.operator, s.data, batch=2, width=3, hidden=4, steps=2)
        full = sized()
        yield "bare", full.but(**dict.fromkeys(full.named))
        yield from ((f"without-{name}", full.but(**{name: None})) for name in full.named)
        yield from ((spell(**options), full.but(**options)) for options in choices)
        if "steps" in full.options:
            for way, every in product(("forward", "backward", "both"), (False, True)):
                yield spell(way, returnSequence=every), sized(direction=way).but(returnSequence=every)

    data = Data(uniform(0.1, 1), uniform(0.01, 0.25))
    return Samples(
        data, Group.RECURRENT, typical=typical, ordinary_shape=(256, 8), variants=variants, twins=twins
    )


def _network(name: str, cell: Operator, budget: Budget, *states: str) -> Operator:
    """The cell, run over time steps. `states` names the operands that it may start from."""
    return replace(
        cell,
        name=name,
        reference=partial(_unrolled, cell.reference),
        budget=budget,
        arguments=(*_WEIGHTED, "steps", "hiddenSize"),
        named=(*cell.named, *states),
        parameters={**_NETWORK, **cell.parameters},
        ranks=rank(3),
        count=lambda step: len(states) + (step.options.get("returnSequence") is True),
        formula=partial(_unrolled, _storing(cell.reference)),
        recurs=True,
    )


_cell = partial(Operator, kind=Kind.COMPOSITE, ranks=rank(2), shape=_shapes)
_WEIGHTED = ("input", "weight", "recurrentWeight")
_NETWORK = {
    "steps": integer(least=1),
    "returnSequence": flag(False),
    "direction": choice("forward", "backward", "both"),
}
_GRU = _cell(
    "gruCell",
    _gru_cell,
    budget=Budget(per_type(3, 3), in_graphs=False),
    arguments=(*_WEIGHTED, "hiddenState", "hiddenSize"),
    named=("bias", "recurrentBias"),
    parameters={
        "hiddenSize": integer(least=1),
        "resetAfter": flag(True),
        "layout": choice("zrn", "rzn"),
        "activations": choices(("sigmoid", "tanh"), tuple(_ACTIVATIONS)),
    },
    samples=_samples(
        {"layout": "rzn"},
        {"resetAfter": False},
        {"activations": ("tanh", "relu")},
        {"activations": ("relu", "sigmoid")},
        twins={"layout": "rzn", "resetAfter": False, "activations": ("tanh", "sigmoid")},
    ),
)
_LSTM = _cell(
    "lstmCell",
    _lstm_cell,
    budget=Budget(per_type(1, 1), in_graphs=False),
    arguments=(*_WEIGHTED, "hiddenState", "cellState", "hiddenSize"),
    named=("bias", "recurrentBias", "peepholeWeight"),
    parameters={
        "hiddenSize": integer(least=1),
        "layout": choice("iofg", "ifgo"),
        "activations": choices(("sigmoid", "tanh", "tanh"), tuple(_ACTIVATIONS)),
    },
    count=lambda step: 2,
    samples=_samples(
        {"layout": "ifgo"},
        {"activations": ("tanh", "relu", "sigmoid")},
        {"activations": ("relu", "sigmoid", "relu")},
        twins={"layout": "ifgo", "activations": ("tanh", "sigmoid", "relu")},
    ),
)

FAMILY = (
    _GRU,
    _network("gru", _GRU, Budget(per_type(6, 6), in_graphs=False), "initialHiddenState"),
    _LSTM,
    _network(
        "lstm", _LSTM, Budget(per_type(3, 10), in_graphs=False), "initialHiddenState", "initialCellState"
    ),
)
