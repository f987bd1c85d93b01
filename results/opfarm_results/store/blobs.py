"""Bytes by their SHA-256: shards of cases, and the kernels and libraries that targets need."""

import hashlib
import time
from sqlite3 import Connection

from opfarm_results.store.queries import SQL
from opfarm_suites.errors import BadInput

HELD_SECONDS = 3600.0
"""How long pruning spares a blob that was put for a run that has not been created yet."""


def put(c: Connection, data: bytes) -> str:
    hash = hashlib.sha256(data).hexdigest()
    c.execute(SQL["put_blob"], (hash, data))
    return hash


def get(c: Connection, hash: str) -> bytes:
    if (row := c.execute(SQL["blob"], (hash,)).fetchone()) is None:
        raise BadInput(f"there is no blob {hash!r}.")
    return bytes(row["data"])


def delete_unused(c: Connection) -> None:
    c.execute(SQL["delete_unused_blobs"], (time.time() - HELD_SECONDS,))
