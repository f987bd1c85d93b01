"""What a worker fetches by hash: shards of cases, and the kernels and libraries that targets need."""

import hashlib
import re
import threading
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from queue import SimpleQueue

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.packing import unpack
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.protocol.uplink import Refused, Uplink

_SPARE_SHARDS = 8
"""Beyond one for each slot."""


class _Shard:
    """Fetched by the first thread that wants it. A failure is not kept, so the next one tries again."""

    def __init__(self, uplink: Uplink, digest: str) -> None:
        self._fetch = partial(uplink.blob, digest)
        self._lock = threading.Lock()
        self._cases: tuple[Case, ...] | None = None

    def cases(self) -> tuple[Case, ...]:
        with self._lock:
            if self._cases is None:
                self._cases = unpack(self._fetch())
            return self._cases


class Blobs:
    def __init__(self, uplink: Uplink, folder: Path, slots: int) -> None:
        self._uplink = uplink
        self._folder = folder
        # Of two targets that fetch one library at once, the slower could not replace it on Windows.
        self._fetching = threading.Lock()
        self._shards = lru_cache(slots + _SPARE_SHARDS)(partial(_Shard, uplink))
        self._coming: SimpleQueue[str | None] = SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._fetch_ahead, name="prefetch", daemon=True)
        self._thread.start()

    def shard(self, digest: str) -> tuple[Case, ...]:
        return self._shards(digest).cases()

    def prefetch(self, digest: str) -> None:
        """Of a shard whose job is waiting, so that the backend need not idle between jobs."""
        self._coming.put(digest)

    def path(self, digest: str) -> Path:
        """Fetched once, and kept on disk."""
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
