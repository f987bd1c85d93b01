"""Messages between Python and a page: a length, a JSON header, and packed tensors. See `page/wire.js`."""

import json
import math
import struct
from collections.abc import Mapping
from typing import Literal, TypedDict

import numpy as np
from pydantic import Field, NonNegativeInt

from opfarm_suites.dtypes import numpy_type
from opfarm_suites.record import Record
from opfarm_suites.tensor import MAX_ELEMENTS, Array
from opfarm_worker.browser.facts import Api, Facts
from opfarm_worker.packing import packed, unpacked

MAX_BYTES = 8 * MAX_ELEMENTS + 2**20
"""The largest tensor in the widest type, and a header."""
TYPES = r"^(bool|u?int(4|8|16|32|64)|float(16|32|64))$"

_LENGTH = struct.Struct("<I")
_MAX_HEADER = 2**20


class _Tensor(Record):
    name: str
    dtype: str = Field(pattern=TYPES)
    shape: tuple[NonNegativeInt, ...]
    bytes: NonNegativeInt


class Settings(TypedDict):
    """What a backend's script is opened with."""

    variant: str
    version: str | None
    options: dict[str, str]
    flags: dict[str, str]
    files: list[str]


class Order(TypedDict, total=False):
    """What a page is told to do. Each kind has the fields that `page/frame.js` reads for it."""

    kind: Literal["facts", "open", "run"]
    apis: list[Api]
    script: str
    settings: Settings
    calls: object


class Reply(Record):
    outcome: Literal["done", "unsupported", "unavailable", "fault", "crash", "hang"]
    detail: str = Field(default="", max_length=2000)
    facts: Facts | None = None
    tensors: tuple[_Tensor, ...] = ()


def encode(order: Order, arrays: Mapping[str, Array] = {}) -> bytes:
    data = {name: packed(array).data for name, array in arrays.items()}
    tensors = [
        {"name": name, "dtype": array.dtype.name, "shape": array.shape, "bytes": data[name].nbytes}
        for name, array in arrays.items()
    ]
    header = json.dumps(_tagged({**order, "tensors": tensors}), allow_nan=False).encode()
    return b"".join((_LENGTH.pack(len(header)), header, *data.values()))


def decode(message: bytes) -> tuple[Reply, dict[str, Array]]:
    """Raises ValueError for anything malformed: a guest's page is a stranger's."""
    length = int.from_bytes(message[: _LENGTH.size], "little")
    if length > _MAX_HEADER:
        raise ValueError(f"its header has {length:,} bytes")
    offset = _LENGTH.size + length
    reply = Reply.model_validate_json(message[_LENGTH.size : offset])
    arrays = {}
    for tensor in reply.tensors:
        data = message[offset : offset + tensor.bytes]
        arrays[tensor.name] = unpacked(data, numpy_type(tensor.dtype), tensor.shape)
        offset += tensor.bytes
    return reply, arrays


def _tagged(value: object) -> object:
    """Wraps the numbers that JSON, or JavaScript's reading of it, would lose."""
    match value:
        case np.generic():
            return _tagged(value.item())
        case float() if not math.isfinite(value):
            return {"$number": json.dumps(value)}
        case int() if abs(value) > 2**53:
            return {"$bigint": str(value)}
        case Mapping():
            return {key: _tagged(item) for key, item in value.items()}
        case list() | tuple():
            return [_tagged(item) for item in value]
    return value
