"""Short formulas for operators that `onnx.reference` lacks, gets wrong, or computes in float32."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper
from scipy import special

from opfarm_suites.dtypes import Array
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.native.call import Call, Formula, Ints, NoReference, along
from opfarm_suites.models.weights import array_of, dense_of


def erf(x: Array) -> Array:
    return np.asarray(special.erf(x))


def gelu(x: Array, *, approximate: str = "none") -> Array:
    """Neither form subtracts from 1, which would lose the tail on the left."""
    if approximate == "tanh":
        return np.asarray(x * special.expit(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return np.asarray(x * special.ndtr(x))


def layer_normalization(
    x: Array, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float, stash_type: int = 1
) -> tuple[Array, Array, Array]:
    mean = x.mean(tuple(range(axis % x.ndim, x.ndim)), keepdims=True)
    y, inverse = root_mean_square_normalization(x - mean, scale, axis=axis, epsilon=epsilon)
    return y if bias is None else y + bias, mean, inverse


def root_mean_square_normalization(
    x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Array, Array]:
    inverse = 1 / np.sqrt(np.mean(x**2, tuple(range(axis % x.ndim, x.ndim)), keepdims=True) + epsilon)
    return x * inverse * scale, inverse


def group_normalization(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, stash_type: int = 1
) -> Array:
    """Before opset 21, the scale and the bias have a value for each group, and not for each channel."""
    y, _, _ = layer_normalization(x.reshape(len(x), num_groups, -1), np.ones(()), axis=2, epsilon=epsilon)
    scale, bias = (along(np.repeat(v, x.shape[1] // v.size), 1, x.ndim) for v in (scale, bias))
    return np.asarray(y.reshape(x.shape) * scale + bias)


def old_batch_normalization(
    x: Array,
    *statistics: Array,
    call: Call,
    epsilon: float,
    momentum: float,
    spatial: int = 1,
    is_test: int = 1,
) -> Array:
    """Further outputs mean training. `onnx.reference` mixes the batch's own statistics in without them."""
    if not is_test or any(call.outputs[1:]):
        raise NoReference("opfarm has no reference for BatchNormalization in training before opset 14.")
    scale, bias, mean, variance = (along(v, 1, x.ndim) if spatial else v for v in statistics)
    return np.asarray((x - mean) / np.sqrt(variance + epsilon) * scale + bias)


def dropout(
    x: Array, ratio: Array | None = None, training_mode: Array | None = None, *, seed: int = 0
) -> tuple[Array, Array]:
    if training_mode and (ratio is None or ratio):
        raise NoReference("Dropout draws random numbers in training, so it has no one right answer.")
    return x, np.ones(x.shape, np.bool_)


def old_dropout(x: Array, *, ratio: float, is_test: int = 1) -> tuple[Array, None]:
    """Outside training, the mask is "not filled"."""
    return dropout(x, np.array(ratio), np.array(not is_test))[0], None


def on_rows(formula: Callable[..., Array], x: Array, *, axis: int) -> Array:
    """Before opset 13, Softmax and its kin see a matrix whose rows hold all axes from `axis` on."""
    return formula(x.reshape(math.prod(x.shape[:axis]), -1), axis=1).reshape(x.shape) if x.size else x


def hardmax(x: Array, axis: int) -> Array:
    return np.asarray(np.arange(x.shape[axis]) == x.argmax(axis, keepdims=True), x.dtype)


def aligned(
    formula: Callable[[Array, Array], Array],
    a: Array,
    b: Array,
    *,
    broadcast: int = 0,
    axis: int | None = None,
) -> Array:
    """Before opset 7, `axis` says where among the first operand's axes the second's begin."""
    return formula(a, b if axis is None else b.reshape(b.shape + (1,) * (a.ndim - b.ndim - axis % a.ndim)))


def divide(a: Array, b: Array) -> Array:
    return np.asarray(a / b if a.dtype == np.float64 else (a - np.fmod(a, b)) // b)


def old_prelu(x: Array, slope: Array) -> Array:
    return np.where(x < 0, x * (along(slope, 1, x.ndim) if slope.ndim == 1 < x.ndim else slope), x)


def scatter(x: Array, indices: Array, updates: Array, *, axis: int) -> Array:
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = indices
    y = x.copy()
    y[tuple(places)] = updates
    return y


def sequence_insert(sequence: list[Array], x: Array, position: Array | None = None) -> list[Array]:
    at = len(sequence) if position is None else position.item()
    return [*sequence[:at], x, *sequence[at:]]


def identity(x: Value = None, *, type: object = None) -> Value:
    """An optional is held as its content, or as None."""
    return x


def constant(**attributes: Any) -> Array:
    ((name, value),) = attributes.items()
    if name in ("value", "sparse_value"):
        return array_of(value) if name == "value" else dense_of(value)
    return np.array(value, np.float32 if "float" in name else np.int64 if "int" in name else str)


def gather(x: Array, indices: Array, *, axis: int) -> Array:
    return np.asarray(x.take(indices, axis), x.dtype)


def shape(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


def slice_(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    """Unlike Python, ONNX moves a start that lies before the first element onto it, also going backwards."""
    parts = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        parts[axis] = slice(max(starts[i], -x.shape[axis]), ends[i], 1 if steps is None else steps[i])
    return x[tuple(parts)]


def old_squeeze(x: Array, *, axes: Ints = ()) -> Array:
    """`onnx.reference` takes the axes one by one, here and in Unsqueeze, and so needs them sorted."""
    return x.squeeze(tuple(axes) or None)


def old_unsqueeze(x: Array, *, axes: Ints) -> Array:
    return np.expand_dims(x, tuple(axes))


def window(terms: Sequence[float], size: Array, *, periodic: int, output_datatype: int) -> Array:
    angles = 2 * math.pi * np.arange(size.item()) / (size if periodic else size - 1)
    return np.asarray(sum(term * np.cos(k * angles) for k, term in enumerate(terms)))


def hamming_window(size: Array, *, alpha: float = 25 / 46, beta: float = 21 / 46, **others: int) -> Array:
    return window((alpha, -beta), size, **others)


def stft(
    signal: Array, step: Array, window: Array | None = None, length: Array | None = None, *, onesided: int
) -> Array:
    """Exporters also leave out the last axis of a real signal, which `onnx.reference` cannot take."""
    parts = signal.reshape(*signal.shape[:2], -1)
    samples = parts[..., 0] + 1j * parts[..., 1:].sum(-1)
    size = len(window) if window is not None else samples.shape[1] if length is None else length.item()
    frames = sliding_window_view(samples, size, axis=1)[:, :: step.item()]
    spectrum = np.fft.fft(frames if window is None else frames * window)
    spectrum = spectrum[..., : size // 2 + 1] if onesided else spectrum
    return np.stack([spectrum.real, spectrum.imag], axis=-1)


def bitcast(x: Array, *, call: Call, to: int) -> Array:
    return x.astype(call.operands[0]).view(helper.tensor_dtype_to_np_dtype(to))


FORMULAS: dict[str, Formula] = {
    "BitCast": bitcast,
    "BlackmanWindow": partial(window, (0.42, -0.5, 0.08)),
    "Constant": constant,
    "Dropout": dropout,
    "Erf": erf,
    "Gather": gather,
    "Gelu": gelu,
    "GroupNormalization": group_normalization,
    "HammingWindow": hamming_window,
    "HannWindow": partial(window, (0.5, -0.5)),
    "Identity": identity,
    "LayerNormalization": layer_normalization,
    "Optional": identity,
    "RMSNormalization": root_mean_square_normalization,
    "STFT": stft,
    "Scatter": scatter,
    "SequenceInsert": sequence_insert,
    "Shape": shape,
    "Slice": slice_,
}

_ALIGNED: dict[str, Callable[[Array, Array], Array]] = {
    "Add": np.add,
    "And": np.logical_and,
    "Div": divide,
    "Equal": np.equal,
    "Greater": np.greater,
    "Less": np.less,
    "Mul": np.multiply,
    "Or": np.logical_or,
    "Pow": np.power,
    "Sub": np.subtract,
    "Xor": np.logical_xor,
}
OLD_FORMULAS: dict[str, tuple[int, Formula]] = {
    **{name: (7, partial(aligned, formula)) for name, formula in _ALIGNED.items()},
    "BatchNormalization": (14, old_batch_normalization),
    "Dropout": (12, old_dropout),
    "Hardmax": (13, partial(on_rows, hardmax)),
    "LogSoftmax": (13, partial(on_rows, special.log_softmax)),
    "PRelu": (7, old_prelu),
    "Softmax": (13, partial(on_rows, special.softmax)),
    "Squeeze": (13, old_squeeze),
    "Unsqueeze": (13, old_unsqueeze),
}
"""Each holds before the opset that stands beside it."""
