"""Large tensors as files, each named by the SHA-256 of its bytes, so that it is kept and sent once.

Files are not flushed to the disk, which would take longer than all else for hundreds of small ones.
One that a crash has damaged is mended when it is put again, and dropped when it is to be sent.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from opfarm_suites.dtypes import Array
from opfarm_suites.errors import BadInput, OpfarmError

HASH = r"^[0-9a-f]{64}$"
MAX_TENSOR_BYTES = 2**31
MAX_SENT_BYTES = 2**36
"""All the tensors of one upload, or of one bundle."""
CHUNK_BYTES = 2**20


class Lacking(OpfarmError):
    def __init__(self, hashes: Iterable[str]) -> None:
        self.hashes = sorted(hashes)
        super().__init__(
            "some of the model's tensors are missing. A bundle holds them only if it was made with "
            "`opfarm report --tensors`. Running the model again also brings them."
        )


class ShelfError(OpfarmError):
    """A tensor cannot be written, as on a full disk."""


class Shelf:
    """Only its owner may read the folder and the files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, hash: str) -> Path:
        if not re.fullmatch(HASH, hash):
            raise BadInput(f"{hash!r} is not a tensor's hash.")
        return self.folder / hash

    def lacking(self, hashes: Iterable[str]) -> set[str]:
        return {hash for hash in hashes if not self.path(hash).exists()}

    def gather(self, hashes: Collection[str]) -> None:
        """Makes sure that these are here. A shelf that can fetch them does so in one go."""
        if lacking := self.lacking(hashes):
            raise Lacking(lacking)

    def put(self, array: Array) -> str:
        """Keeps the elements as little-endian bytes, and returns their hash."""
        data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
        check_size(len(data))
        hash = hashlib.sha256(data).hexdigest()
        self._hold(hash)
        if not _has_content(self.path(hash), data):
            with self._writing(hash) as file:
                file.write(data)
        return hash

    def put_file(self, source: Path) -> str:
        """Keeps a copy of a file that travels as tensors do, such as a wheel, and returns its hash."""
        self._hold(hash := _hash_of(source))
        if not self.path(hash).exists() or _hash_of(self.path(hash)) != hash:
            with source.open("rb") as file:
                self.take(hash, iter(lambda: file.read(CHUNK_BYTES), b""))
        return hash

    def take(self, hash: str, chunks: Iterable[bytes]) -> None:
        """Keeps bytes that come from elsewhere, if they have this hash."""
        found = hashlib.sha256()
        with self._writing(hash) as file:
            for chunk in chunks:
                found.update(chunk)
                file.write(chunk)
            if found.hexdigest() != hash:
                raise _damaged(hash)

    def read(self, hash: str) -> Array:
        """The bytes, read-only. Of a large tensor, only the parts that are used take memory."""
        self.gather([hash])
        path = self.path(hash)
        # Each mapping keeps a file open, and a model has more tensors than a process may have files.
        if path.stat().st_size <= CHUNK_BYTES:
            return np.frombuffer(path.read_bytes(), np.uint8)
        return np.asarray(np.memmap(path, np.uint8, "r"))

    def chunks(self, hash: str) -> Iterator[bytes]:
        """The bytes, to be sent. A damaged file is dropped, so that the next launch brings it again."""
        with self.path(hash).open("rb") as file:
            found = hashlib.sha256(last := file.read(CHUNK_BYTES))
            while chunk := file.read(CHUNK_BYTES):
                yield last
                found.update(last := chunk)
        # Before the last chunk, after which a receiver that has found the damage asks for no more.
        if damaged := found.hexdigest() != hash:
            self.path(hash).unlink(missing_ok=True)
        yield last
        if damaged:
            raise _damaged(hash)

    def _hold(self, hash: str) -> None:
        """A shelf that is pruned learns here that a tensor is about to be needed."""

    @contextmanager
    def _writing(self, hash: str) -> Iterator[IO[bytes]]:
        """The file appears whole, or not at all."""
        path = self.path(hash)
        with self._explaining():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self.folder, prefix=".")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    yield file
                Path(partial).replace(path)
            finally:
                Path(partial).unlink(missing_ok=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ShelfError(f"cannot keep a tensor in {self.folder}: {error.strerror or error}.") from error


def check_size(size: int) -> None:
    if size > MAX_TENSOR_BYTES:
        raise BadInput(f"a tensor of {size:,} bytes is past the limit of {MAX_TENSOR_BYTES >> 30} GiB.")


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _has_content(path: Path, data: memoryview) -> bool:
    if not path.exists() or path.stat().st_size != len(data):
        return False
    with path.open("rb") as file:
        starts = range(0, len(data), CHUNK_BYTES)
        return all(file.read(CHUNK_BYTES) == bytes(data[start : start + CHUNK_BYTES]) for start in starts)


def _damaged(hash: str) -> BadInput:
    return BadInput(f"the tensor {hash[:12]} is damaged: it does not match its hash. Run the model again.")
