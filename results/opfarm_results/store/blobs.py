"""Bytes by their SHA-256: shards of cases, and the kernels and libraries that targets need."""

import hashlib
import time
from importlib.resources import files
from sqlite3 import Connection

from opfarm_results.store.database import statements
from opfarm_suites.errors import BadInput

HELD_SECONDS = 3600.0
"""How long pruning spares a blob that was put for a run that has not been created yet."""

_SQL = statements(files(__package__) / "blobs.sql")


def put(c: Connection, data: bytes) -> str:
    hash = hashlib.sha256(data).hexdigest()
    c.execute(_SQL["put_blob"], (hash, data))
    return hash


def get(c: Connection, hash: str) -> bytes:
    if (row := c.execute(_SQL["blob"], (hash,)).fetchone()) is None:
        raise BadInput(f"there is no blob {hash!r}.")
    return bytes(row["data"])


def hold(c: Connection, hash: str) -> None:
    c.execute(_SQL["hold_blob"], (hash, time.time()))


def release(c: Connection, hash: str) -> None:
    c.execute(_SQL["release_blob"], (hash,))


def delete_unused(c: Connection) -> None:
    c.execute(_SQL["delete_unused_blobs"], (time.time() - HELD_SECONDS,))
