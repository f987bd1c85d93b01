"""The list of workers as JSON. Nine tenths of it follow from inventories, so those are written only once.

That of 3,000 workers has 25 MB, which the event loop would have to encrypt while heartbeats wait. Workers are
much alike, so gzip leaves a twentieth of it, and lets other threads run meanwhile.
"""

import gzip
import re
from collections.abc import Iterable
from dataclasses import dataclass

from fastapi import Response
from pydantic_core import to_json

from opfarm_orchestrator.protocol import WorkerView

_LASTING = {"targets", "on_request"}
_OTHERS = [name for name in WorkerView.model_fields if name not in _LASTING]
_TAKES_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?!\.0*[1-9]))", re.IGNORECASE)
"""A weight of zero is a refusal."""


@dataclass(frozen=True)
class _Written:
    view: WorkerView
    text: bytes
    """The end of the worker's entry, from the comma before its lasting fields."""

    def serves(self, view: WorkerView) -> bool:
        return (self.view.targets, self.view.on_request) == (view.targets, view.on_request)


class WorkerList:
    def __init__(self) -> None:
        self._written: dict[str, _Written] = {}

    def response(self, views: Iterable[WorkerView], accepted_encodings: str) -> Response:
        body, headers = self._json(views), {"Vary": "Accept-Encoding"}
        if _TAKES_GZIP.search(accepted_encodings):
            body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=3), "gzip"
        return Response(body, headers=headers, media_type="application/json")

    def _json(self, views: Iterable[WorkerView]) -> bytes:
        written: dict[str, _Written] = {}
        pieces = [b"["]
        for view in views:
            lasting = self._written.get(view.id)
            if lasting is None or not lasting.serves(view):
                lasting = _Written(view, b"," + view.model_dump_json(include=_LASTING).encode()[1:])
            others = to_json({name: getattr(view, name) for name in _OTHERS})
            pieces += b"," if written else b"", others[:-1], lasting.text
            written[view.id] = lasting
        self._written = written
        return b"".join([*pieces, b"]"])
