"""Large tensors as files, each named by the SHA-256 of its bytes, so that it is kept and sent once."""

import hashlib
import re
import secrets
from pathlib import Path

import numpy as np

from opfarm_suites.dtypes import Array
from opfarm_suites.errors import BadInput, OpfarmError

HASH = r"^[0-9a-f]{64}$"


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, hash: str) -> Path:
        if not re.fullmatch(HASH, hash):
            raise BadInput(f"{hash!r} is not a tensor's hash.")
        return self.folder / hash

    def put(self, array: Array) -> str:
        """Keeps the elements as little-endian bytes, and returns their hash."""
        data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
        path = self.path(hashlib.sha256(data).hexdigest())
        if not path.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch = self.folder / f".{secrets.token_hex(8)}"
            scratch.write_bytes(data)
            scratch.replace(path)
        return path.name

    def read(self, hash: str) -> Array:
        """The bytes, read-only. They are mapped, so only the parts that are used take memory."""
        try:
            return np.asarray(np.memmap(self.path(hash), np.uint8, "r"))
        except FileNotFoundError:
            raise OpfarmError(f"the tensor {hash[:12]} of this case is not on this machine.") from None
