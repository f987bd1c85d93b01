"""ONNX's values as opfarm's tensors, and back.

ONNX also has booleans, doubles, further narrow numbers, strings, empty tensors and sequences. A tensor of
one of opfarm's types carries each without loss, and a `Foreign` says what it is.
"""

import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.dtypes import Array, DType, format_of, numpy_type
from opfarm_suites.graph import Foreign

Value: TypeAlias = Array | list[Array] | None
"""A tensor, a sequence of tensors, or an optional that holds nothing. Strings have numpy's type `object`."""

TEXT = "str"
_DOUBLE = "float64"
_OWN = frozenset(DType)


def carried(value: Value) -> tuple[Array, Foreign | None] | None:
    """Gives None where nothing can carry the value: an empty optional or sequence, a map, complex numbers."""
    parts = parts_of(value)
    if not parts or not all(isinstance(part, np.ndarray) for part in parts):
        return None
    sequence, dtype = isinstance(value, list), parts[0].dtype
    if not sequence and dtype.name in _OWN and parts[0].size:
        return parts[0], None
    joined = np.concatenate([part.reshape(-1) for part in parts]) if sequence else parts[0]
    if is_text(joined):
        element, array = TEXT, np.frombuffer(json.dumps(list(map(_text, joined.flat))).encode(), np.uint8)
    elif np.iscomplexobj(joined):
        return None
    else:
        element, array = dtype.name, _as_own(joined if joined.size else np.zeros(1, dtype))
    return array, Foreign(element=element, shapes=tuple(part.shape for part in parts), sequence=sequence)


def restored(array: Array, foreign: Foreign | None) -> Value:
    if foreign is None:
        return array
    if foreign.element == TEXT:
        flat = np.array(json.loads(array.tobytes()), object)
    elif foreign.element == _DOUBLE:
        flat = array.reshape(-1).view(np.float64)
    else:
        flat = array.reshape(-1).astype(numpy_type(foreign.element))
    parts, start = [], 0
    for shape in foreign.shapes:
        parts.append(flat[start : (start := start + math.prod(shape))].reshape(shape))
    return parts if foreign.sequence else parts[0]


def measurable(value: Value, like: Foreign | None = None) -> Array | None:
    """An output as it is measured: its carrier, but that doubles are rounded to float32.

    A flat carrier hides shapes. If they are not those of `like`, it gains an axis, and so has a wrong one.
    """
    if (found := carried(value)) is None:
        return None
    array, foreign = found
    if like and array.ndim == 1 and (foreign is None or foreign.shapes != like.shapes):
        array = array[np.newaxis]
    if foreign and foreign.element == _DOUBLE:
        with np.errstate(over="ignore"):
            return array.view(np.float64).astype(np.float32)
    return array


def as_step_operand(value: Value) -> Array:
    """A mapped node reads only tensors, and its steps take booleans as uint8."""
    assert isinstance(value, np.ndarray)
    return value.astype(np.uint8) if value.dtype == np.bool_ else value


def parts_of(value: Value) -> list[Array]:
    return value if isinstance(value, list) else [] if value is None else [value]


def each(change: Callable[[Array], Array], value: Value) -> Value:
    """The value with each of its tensors changed."""
    if isinstance(value, list):
        return list(map(change, value))
    return None if value is None else change(value)


def is_text(array: Array) -> bool:
    return array.dtype.type in (np.object_, np.str_, np.bytes_)


def holds_floats(array: Array) -> bool:
    """Whether the elements are real floats, of any of ONNX's types."""
    return not is_text(array) and not np.iscomplexobj(array) and format_of(array.dtype).is_float


def _as_own(array: Array) -> Array:
    if array.dtype.name in _OWN:
        return array
    if array.dtype == np.float64:
        return array.view(np.uint64)
    if array.dtype == np.bool_:
        return array.astype(np.uint8)
    return array.astype(np.float32 if holds_floats(array) else np.int32)


def _text(element: Any) -> str:
    return element.decode(errors="replace") if isinstance(element, bytes) else str(element)
