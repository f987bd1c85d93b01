"""Many tensors in the body of one request or answer: for each its hash, its size and its bytes.

Neither end holds more than a chunk in memory.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from opfarm_suites.cases.shelf import Shelf, check_size
from opfarm_suites.errors import BadInput

_MOST_ASKED = 512
"""So many hashes fit well within the limit of a request's head."""
_HEAD = struct.Struct(">32sQ")


def pack(shelf: Shelf, hashes: Iterable[str]) -> Iterator[bytes]:
    for hash in hashes:
        yield _HEAD.pack(bytes.fromhex(hash), shelf.path(hash).stat().st_size)
        with suppress(BadInput):  # It was damaged, which the other end finds too, and can tell its user.
            yield from shelf.chunks(hash)


def unpack(body: Iterable[bytes]) -> Iterator[tuple[str, int, Iterator[bytes]]]:
    """Yields each hash with its size and its chunks, which must be used up before the next."""
    reader = _Reader(body)
    while reader.has_more():
        digest, size = _HEAD.unpack(b"".join(reader.read(_HEAD.size)))
        check_size(size)
        yield digest.hex(), size, reader.read(size)


def receive(shelf: Shelf, body: Iterable[bytes]) -> None:
    for hash, _, chunks in unpack(body):
        shelf.take(hash, chunks)


def fetch(ask: Callable[[Sequence[str]], Iterable[bytes]], hashes: Iterable[str]) -> Iterator[bytes]:
    """Asks in as few requests as will do, which for no tensors is none."""
    ordered = sorted(hashes)
    for start in range(0, len(ordered), _MOST_ASKED):
        yield from ask(ordered[start : start + _MOST_ASKED])


class _Reader:
    def __init__(self, body: Iterable[bytes]) -> None:
        self._chunks = filter(None, body)
        self._rest = b""

    def has_more(self) -> bool:
        self._rest = self._rest or next(self._chunks, b"")
        return bool(self._rest)

    def read(self, count: int) -> Iterator[bytes]:
        while count:
            if not self.has_more():
                raise BadInput("the tensors were cut short.")
            chunk, self._rest = self._rest[:count], self._rest[count:]
            count -= len(chunk)
            yield chunk
