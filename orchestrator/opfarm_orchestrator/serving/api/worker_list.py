"""The list of workers as JSON. Nine tenths of it follow from inventories, so those are written only once."""

from collections.abc import Iterable
from dataclasses import dataclass

from opfarm_orchestrator.protocol import WorkerView

_LASTING = {"targets", "on_request"}


@dataclass(frozen=True)
class _Written:
    view: WorkerView
    text: bytes

    def serves(self, view: WorkerView) -> bool:
        return (self.view.targets, self.view.on_request) == (view.targets, view.on_request)


class WorkerList:
    def __init__(self) -> None:
        self._written: dict[str, _Written] = {}

    def json(self, views: Iterable[WorkerView]) -> bytes:
        written, entries = {}, []
        for view in views:
            lasting = self._written.get(view.id)
            if lasting is None or not lasting.serves(view):
                lasting = _Written(view, view.model_dump_json(include=_LASTING).encode())
            written[view.id] = lasting
            entries.append(
                b"%b,%b" % (view.model_dump_json(exclude=_LASTING).encode()[:-1], lasting.text[1:])
            )
        self._written = written
        return b"[%b]" % b",".join(entries)
