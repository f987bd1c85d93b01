"""What goes through the pipes between two processes: JSON headers, each followed by raw tensors."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from opfarm_suites.dtypes import Array, format_of, numpy_type
from opfarm_suites.record import Record

Body = TypeVar("Body", bound=Record, covariant=True)

_LENGTHS = struct.Struct("<II")
_LAYOUT = TypeAdapter(dict[str, tuple[str, tuple[int, ...]]])
"""By each array's name: its type's name in numpy or ml_dtypes, and its shape."""


@dataclass(frozen=True)
class Frame(Generic[Body]):
    body: Body
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """They may have types that no tensor has, since a faulty backend may return any."""


def write(stream: IO[bytes], frame: Frame[Record]) -> None:
    """Flushing is left to the caller, who knows whether more is to come."""
    body = frame.body.model_dump_json().encode()
    layout = _LAYOUT.dump_json({name: (x.dtype.type.__name__, x.shape) for name, x in frame.arrays.items()})
    stream.write(_LENGTHS.pack(len(body), len(layout)) + body + layout)
    for array in frame.arrays.values():
        native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        stream.write(native.reshape(-1).view(np.uint8).data)


def read(stream: IO[bytes], bodies: TypeAdapter[Body]) -> Frame[Body]:
    """Reads the next frame, with read-only arrays. Raises EOFError when the other side has gone."""
    body_length, layout_length = _LENGTHS.unpack(_exactly(stream, _LENGTHS.size))
    body = bodies.validate_json(_exactly(stream, body_length))
    arrays = {}
    for name, (type_name, shape) in _LAYOUT.validate_json(_exactly(stream, layout_length)).items():
        dtype = numpy_type(type_name)
        data = _exactly(stream, format_of(dtype).size * math.prod(shape))
        arrays[name] = np.frombuffer(data, dtype).reshape(shape)
    return Frame(body, arrays)


def _exactly(stream: IO[bytes], count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise EOFError
    return data
