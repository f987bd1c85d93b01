"""Where each of a program's buffers lies in linear memory."""

import bisect
from dataclasses import dataclass

from opfarm_suites.dtypes import format_of
from opfarm_worker.lowering.dataflow import last_uses, read, written
from opfarm_worker.lowering.primitives import Buffer, Program

_ALIGNMENT = 16


@dataclass(frozen=True)
class Arena:
    addresses: dict[Buffer, int]
    end: int


def lay_out(program: Program, start: int) -> Arena:
    """Give each buffer the lowest gap that fits, from its first use to its last."""
    addresses: dict[Buffer, int] = {}
    taken: list[tuple[int, int]] = []

    def place(buffers: tuple[Buffer, ...]) -> None:
        for buffer in buffers:
            if buffer not in addresses:
                address = addresses[buffer] = _first_gap(taken, start, _room(buffer))
                bisect.insort(taken, (address, address + _room(buffer)))

    place((*program.inputs.values(), *program.constants))
    for primitive, finished in zip(program.primitives, last_uses(program), strict=True):
        place((*read(primitive), written(primitive)))
        for buffer in finished:
            taken.remove((addresses[buffer], addresses[buffer] + _room(buffer)))
    return Arena(addresses, max(address + _room(buffer) for buffer, address in addresses.items()))


def _room(buffer: Buffer) -> int:
    return -(-buffer.size * format_of(buffer.dtype.numpy).size // _ALIGNMENT) * _ALIGNMENT


def _first_gap(taken: list[tuple[int, int]], address: int, size: int) -> int:
    for start, end in taken:
        if address + size <= start:
            break
        address = end
    return address
