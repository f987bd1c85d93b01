"""The pipe between a worker and a backend's child process: JSON headers, each followed by raw tensors."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Annotated, Literal

import numpy as np
from pydantic import Field

from opfarm_results.records.measurement import Measurement
from opfarm_results.records.records import Outcome
from opfarm_suites.cases.case import Case
from opfarm_suites.graph import Graph
from opfarm_suites.record import Record
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Device, Float16Mode, Setup

_LENGTH = struct.Struct("<I")


class Survey(Record):
    kind: Literal["survey"] = "survey"
    backend: str


class Open(Record):
    kind: Literal["open"] = "open"
    backend: str
    setup: Setup


class Reset(Record):
    kind: Literal["reset"] = "reset"


class Compute(Record):
    kind: Literal["compute"] = "compute"
    graph: Graph


class Sweep(Record):
    """For a sweeper: run and measure this piece."""

    kind: Literal["sweep"] = "sweep"
    case: Case
    block_timeout: float


class Close(Record):
    kind: Literal["close"] = "close"


class Answer(Record):
    kind: Literal["answer"] = "answer"
    outcome: Outcome = Outcome.MEASURED
    detail: str = ""
    devices: tuple[Device, ...] = ()
    computed_as: Float16Mode | None = None
    seconds: float = 0.0
    measurement: Measurement | None = None
    """Only a sweeper has one."""

    @property
    def fatal(self) -> bool:
        """After a crash or a hang the process is not trusted, so this is its last answer."""
        return self.outcome in (Outcome.CRASH, Outcome.TIMEOUT)


Body = Survey | Open | Reset | Compute | Sweep | Close | Answer


class _Header(Record):
    body: Annotated[Body, Field(discriminator="kind")]
    tensors: dict[str, tuple[str, tuple[int, ...]]]
    """numpy's names for types, not WebNN's: a faulty backend may return any."""


@dataclass(frozen=True)
class Frame:
    body: Body
    arrays: Mapping[str, Array] = field(default_factory=dict)


def write(stream: IO[bytes], frame: Frame) -> None:
    """Flushing is left to the caller, who knows whether more is to come."""
    tensors = {name: (array.dtype.str, array.shape) for name, array in frame.arrays.items()}
    header = _Header(body=frame.body, tensors=tensors).model_dump_json().encode()
    stream.write(_LENGTH.pack(len(header)) + header)
    for array in frame.arrays.values():
        stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def read(stream: IO[bytes]) -> Frame:
    """The next frame, with read-only arrays. Raises EOFError when the other side has gone."""
    (length,) = _LENGTH.unpack(_exactly(stream, _LENGTH.size))
    header = _Header.model_validate_json(_exactly(stream, length))
    arrays = {}
    for name, (code, shape) in header.tensors.items():
        data = _exactly(stream, np.dtype(code).itemsize * math.prod(shape))
        arrays[name] = np.frombuffer(data, code).reshape(shape)
    return Frame(header.body, arrays)


def _exactly(stream: IO[bytes], count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise EOFError
    return data
