"""Cases as compressed JSON: the form in which they are stored and sent."""

import zlib
from collections.abc import Sequence
from functools import cache

from pydantic import TypeAdapter, ValidationError

from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.record import first_problem

MAX_UNPACKED_BYTES = 2**29


def pack(cases: Sequence[Case]) -> bytes:
    # Each case writes itself, since the adapter would write an infinite option as null.
    return deflate(f"[{','.join(case.model_dump_json() for case in cases)}]".encode(), "cases")


def unpack(data: bytes) -> tuple[Case, ...]:
    return from_json(inflate(data, "cases"))


def from_json(text: bytes) -> tuple[Case, ...]:
    try:
        return _adapter().validate_json(text)
    except ValidationError as error:
        raise BadInput(f"the packed cases are not valid: {first_problem(error)}") from error


def deflate(data: bytes, what: str, limit: int = MAX_UNPACKED_BYTES) -> bytes:
    """Refuses what `inflate` would refuse, so that nothing is stored that cannot be read."""
    if len(data) > limit:
        raise BadInput(f"the {what} take {len(data) >> 20} MiB, and the limit is {limit >> 20} MiB.")
    return zlib.compress(data, 1)


def inflate(data: bytes, what: str, limit: int = MAX_UNPACKED_BYTES) -> bytes:
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(data, limit + 1)
    except zlib.error as error:
        raise BadInput(f"the packed {what} are damaged: {error}") from error
    if len(plain) > limit:
        raise BadInput(f"the packed {what} unpack to more than the limit of {limit >> 20} MiB.")
    if not stream.eof or stream.unused_data:
        raise BadInput(f"the packed {what} are damaged: their length is wrong.")
    return plain


@cache
def _adapter() -> TypeAdapter[tuple[Case, ...]]:
    return TypeAdapter(tuple[Case, ...])
