"""What a worker fetches by hash: shards of cases, and the kernels and libraries that targets need."""

import hashlib
import re
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from cachetools import LRUCache, cached

from opfarm_worker.machine.private_files import write_private
from opfarm_worker.protocol.uplink import Refused, Uplink

_SPARE_SHARDS = 8
"""How many shards are kept beyond one for each slot."""


class Blobs:
    def __init__(self, uplink: Uplink, folder: Path, slots: int) -> None:
        self._uplink = uplink
        self._folder = folder
        # Of two targets that fetch one library at once, the slower could not replace it on Windows.
        self._fetching = threading.Lock()
        recent = LRUCache[object, bytes](slots + _SPARE_SHARDS)
        self._shard = cached(recent, condition=threading.Condition())(uplink.blob)
        self._coming: SimpleQueue[str | None] = SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._fetch_ahead, name="prefetch", daemon=True)
        self._thread.start()

    def shard(self, digest: str) -> bytes:
        """The packed cases. A failure is not kept, so the next call tries again."""
        return self._shard(digest)

    def prefetch(self, digest: str) -> None:
        """Fetches the shard of a waiting job, so that no slot need idle between jobs."""
        self._coming.put(digest)

    def path(self, digest: str) -> Path:
        """The file is fetched once, and kept on disk."""
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise Refused(f"{digest!r} is not a blob's hash")
        path = self._folder / digest
        with self._fetching:
            if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
                write_private(path, self._uplink.blob(digest))
        return path

    def close(self) -> None:
        self._closed = True
        self._coming.put(None)
        self._thread.join(1)

    def _fetch_ahead(self) -> None:
        while (digest := self._coming.get()) is not None and not self._closed:
            with suppress(Exception):  # The job will meet the same trouble, and report it.
                self.shard(digest)
