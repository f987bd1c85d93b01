"""Recurrent networks, and their single steps."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Option, Step
from opfarm_suites.numerics.formulas import Floats, stack, stored
from opfarm_suites.operators.calls import Call, call
from opfarm_suites.operators.definition import Budget, Kind, Operator, per_type
from opfarm_suites.operators.parameters import choice, choices, flag, integer
from opfarm_suites.operators.samples import Data, Group, Sampler, Samples, Variants, spell, uniform
from opfarm_suites.operators.shapes import rank, require_shape
from opfarm_suites.operators.webnn.activation import relu, sigmoid
from opfarm_suites.operators.webnn.matrix import matmul
from opfarm_suites.tensor import Shape, TensorType

T = TypeVar("T")

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {"relu": relu, "sigmoid": sigmoid, "tanh": np.tanh}


def _gates(x: Floats, layout: str) -> dict[str, Floats]:
    """The parts of the last axis, by the letter that each has in the layout."""
    size = x.shape[-1] // len(layout)
    return {gate: x[..., i * size : (i + 1) * size] for i, gate in enumerate(layout)}


def _gru_cell(
    x: Floats,
    weight: Floats,
    recurrent: Floats,
    hidden: Floats,
    *,
    reset_after: bool,
    layout: str,
    activations: Sequence[str],
    bias: Floats | None = None,
    recurrent_bias: Floats | None = None,
) -> Floats:
    gate, candidate = (_ACTIVATIONS[name] for name in activations)
    new = _gates(matmul(x, weight.transpose(), bias), layout)
    old = _gates(matmul(hidden, recurrent.transpose(), recurrent_bias), layout)
    z, r = gate(new["z"] + old["z"]), gate(new["r"] + old["r"])
    if reset_after:
        kept = r * old["n"]
    else:
        kept = _gates(matmul(r * hidden, recurrent.transpose(), recurrent_bias), layout)["n"]
    return z * hidden + (1 - z) * candidate(new["n"] + kept)


def _lstm_cell(
    x: Floats,
    weight: Floats,
    recurrent: Floats,
    hidden: Floats,
    cell: Floats,
    *,
    layout: str,
    activations: Sequence[str],
    bias: Floats | None = None,
    recurrent_bias: Floats | None = None,
    peephole_weight: Floats | None = None,
) -> list[Floats]:
    gate, candidate, squash = (_ACTIVATIONS[name] for name in activations)
    sums = matmul(x, weight.transpose(), bias) + matmul(hidden, recurrent.transpose(), recurrent_bias)
    gates = _gates(sums, layout)
    if peephole_weight is not None:
        # In WebNN the output gate too sees the old cell state. In ONNX it sees the new one.
        gates |= {name: gates[name] + p * cell for name, p in _gates(peephole_weight, "iof").items()}
    cell = gate(gates["f"]) * cell + gate(gates["i"]) * candidate(gates["g"])
    return [gate(gates["o"]) * squash(cell), cell]


def _unrolled(
    advance: Callable[..., list[Floats]],
    x: Floats,
    weights: Sequence[Floats],
    initial: Sequence[Floats | None],
    optional: dict[str, Floats | None],
    direction: str,
    return_sequence: bool,
) -> list[Floats]:
    """The last of each state, and on request every hidden state. Operands have one row per direction."""
    lasts, sequences = [], []
    zeros = np.zeros((x.shape[1], weights[1].shape[2]))
    for row, way in enumerate({"forward": [1], "backward": [-1], "both": [1, -1]}[direction]):
        states = [zeros if state is None else state[row] for state in initial]
        given = {name: operand[row] for name, operand in optional.items() if operand is not None}
        hidden = []
        for time in range(x.shape[0])[::way]:
            states = advance(x[time], *(w[row] for w in weights), *states, **given)
            hidden.append(states[0])
        lasts.append(states)
        sequences.append(hidden[::way])
    outputs = [stack(state) for state in zip(*lasts, strict=True)]
    return [*outputs, stack([stack(hidden) for hidden in sequences], 1)] if return_sequence else outputs


def _gru(
    x: Floats,
    *weights: Floats,
    reset_after: bool,
    return_sequence: bool,
    direction: str,
    layout: str,
    activations: Sequence[str],
    bias: Floats | None = None,
    recurrent_bias: Floats | None = None,
    initial_hidden_state: Floats | None = None,
    cell: Callable[..., Floats] = _gru_cell,
) -> list[Floats]:
    def advance(*operands: Floats, **biases: Floats) -> list[Floats]:
        return [cell(*operands, reset_after=reset_after, layout=layout, activations=activations, **biases)]

    optional = {"bias": bias, "recurrent_bias": recurrent_bias}
    return _unrolled(advance, x, weights, [initial_hidden_state], optional, direction, return_sequence)


def _lstm(
    x: Floats,
    *weights: Floats,
    return_sequence: bool,
    direction: str,
    layout: str,
    activations: Sequence[str],
    bias: Floats | None = None,
    recurrent_bias: Floats | None = None,
    peephole_weight: Floats | None = None,
    initial_hidden_state: Floats | None = None,
    initial_cell_state: Floats | None = None,
    cell: Callable[..., list[Floats]] = _lstm_cell,
) -> list[Floats]:
    advance = partial(cell, layout=layout, activations=activations)
    initial = [initial_hidden_state, initial_cell_state]
    optional = {"bias": bias, "recurrent_bias": recurrent_bias, "peephole_weight": peephole_weight}
    return _unrolled(advance, x, weights, initial, optional, direction, return_sequence)


def _storing(cell: Callable[..., T]) -> Callable[..., T]:
    """For the allowance: between time steps, an implementation may keep the states in the tested type."""
    return lambda x, weight, recurrent, *states, **rest: cell(
        x, weight, recurrent, *map(stored, states), **rest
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
    states = [state, state] if len(layout) == 4 else [state]
    return [*states, (x.shape[0], *state)] if return_sequence else states


def _count(states: int) -> Callable[[Step], int]:
    return lambda step: states + (step.options.get("returnSequence") is True)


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


_recurrent = partial(Operator, kind=Kind.COMPOSITE, shape=_shapes)
_WEIGHTED = ("input", "weight", "recurrentWeight")
_BIASES = ("bias", "recurrentBias")
_NETWORK = {
    "steps": integer(least=1),
    "returnSequence": flag(False),
    "direction": choice("forward", "backward", "both"),
}
_GRU = {
    "hiddenSize": integer(least=1),
    "resetAfter": flag(True),
    "layout": choice("zrn", "rzn"),
    "activations": choices(("sigmoid", "tanh"), tuple(_ACTIVATIONS)),
}
_LSTM = {
    "hiddenSize": integer(least=1),
    "layout": choice("iofg", "ifgo"),
    "activations": choices(("sigmoid", "tanh", "tanh"), tuple(_ACTIVATIONS)),
}
_GRU_SAMPLES = _samples(
    {"layout": "rzn"},
    {"resetAfter": False},
    {"activations": ("tanh", "relu")},
    {"activations": ("relu", "sigmoid")},
    twins={"layout": "rzn", "resetAfter": False, "activations": ("tanh", "sigmoid")},
)
_LSTM_SAMPLES = _samples(
    {"layout": "ifgo"},
    {"activations": ("tanh", "relu", "sigmoid")},
    {"activations": ("relu", "sigmoid", "relu")},
    twins={"layout": "ifgo", "activations": ("tanh", "sigmoid", "relu")},
)

FAMILY = (
    _recurrent(
        "gruCell",
        _gru_cell,
        budget=Budget(per_type(3, 3), in_graphs=False),
        arguments=(*_WEIGHTED, "hiddenState", "hiddenSize"),
        named=_BIASES,
        parameters=_GRU,
        ranks=rank(2),
        samples=_GRU_SAMPLES,
    ),
    _recurrent(
        "gru",
        _gru,
        budget=Budget(per_type(6, 6), in_graphs=False),
        arguments=(*_WEIGHTED, "steps", "hiddenSize"),
        named=(*_BIASES, "initialHiddenState"),
        parameters=_NETWORK | _GRU,
        ranks=rank(3),
        count=_count(1),
        formula=partial(_gru, cell=_storing(_gru_cell)),
        recurs=True,
        samples=_GRU_SAMPLES,
    ),
    _recurrent(
        "lstmCell",
        _lstm_cell,
        budget=Budget(per_type(1, 1), in_graphs=False),
        arguments=(*_WEIGHTED, "hiddenState", "cellState", "hiddenSize"),
        named=(*_BIASES, "peepholeWeight"),
        parameters=_LSTM,
        ranks=rank(2),
        count=lambda step: 2,
        samples=_LSTM_SAMPLES,
    ),
    _recurrent(
        "lstm",
        _lstm,
        budget=Budget(per_type(3, 10), in_graphs=False),
        arguments=(*_WEIGHTED, "steps", "hiddenSize"),
        named=(*_BIASES, "peepholeWeight", "initialHiddenState", "initialCellState"),
        parameters=_NETWORK | _LSTM,
        ranks=rank(3),
        count=_count(2),
        formula=partial(_lstm, cell=_storing(_lstm_cell)),
        recurs=True,
        samples=_LSTM_SAMPLES,
    ),
)
