"""A command's own shelf beside a served farm's."""

import tempfile
from collections.abc import Collection
from functools import partial
from pathlib import Path

from opfarm_suites.cases.shelf import MAX_SENT_BYTES, Shelf
from opfarm_suites.errors import BadInput
from opfarm_worker.link import tensor_stream
from opfarm_worker.link.https import Connection


class RemoteShelf(Shelf):
    """A scratch folder, which fetches from the farm what it is to read and lacks."""

    def __init__(self, api: Connection) -> None:
        # Windows keeps a file that is still mapped.
        self._scratch = tempfile.TemporaryDirectory(prefix="opfarm-tensors-", ignore_cleanup_errors=True)
        super().__init__(Path(self._scratch.name))
        self._api = api

    def gather(self, hashes: Collection[str]) -> None:
        ask = partial(self._api.tensors, "/tensors")
        tensor_stream.receive(self, tensor_stream.fetch(ask, self.lacking(hashes)))

    def upload(self, hashes: Collection[str]) -> None:
        super().gather(hashes)
        if sum(self.path(hash).stat().st_size for hash in hashes) > MAX_SENT_BYTES:
            raise BadInput(f"the tensors are past the farm's limit of {MAX_SENT_BYTES >> 30} GiB")
        self._api.send("POST", "/tensors", tensor_stream.pack(self, hashes))

    def close(self) -> None:
        self._scratch.cleanup()
