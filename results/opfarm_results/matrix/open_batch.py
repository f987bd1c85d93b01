"""Single results of a stored batch, without parsing the others.

A page shows a fifth of a large run's results, and parsing all of them would take as long as the rest of its
work. So the JSON that `pack_batch` wrote is cut where each result starts. No text of a user's can pass for
such a place, since JSON escapes the quotes within a string, and no other `case` has a number for its value.

The store keeps any valid batch as it was sent, so the layout is checked first. A batch that another program
has laid out in its own way is parsed whole.
"""

import re

from pydantic import TypeAdapter

from opfarm_results.records.records import Batch, Result
from opfarm_suites.cases import packing

_START = re.compile(rb'\{"case":(\d+),(?="outcome")')
_END = re.compile(rb'\](,"traits":|\}\Z)')
_BINADES = re.compile(rb'"binades":(\{"-?\d[^}]*\})')
_BY_EXPONENT = TypeAdapter(dict[int, int], config={"defer_build": True})


class OpenBatch:
    def __init__(self, packed: bytes) -> None:
        text = packing.inflate(packed, "results")
        batch, self._results = _cut(text) or _parsed(text)
        self.member = batch.member

    def result(self, position: int) -> Result:
        fields = self._results[position].rstrip(b", \t\r\n")
        return Result.model_validate_json(b'{"case":%d,%b' % (position, fields))

    def binades(self, position: int) -> dict[int, int]:
        """The `Measurement.binades` of a result."""
        fields = self._results[position]
        if found := _BINADES.search(fields):
            return _BY_EXPONENT.validate_json(found[1])
        measurement = self.result(position).measurement if b'"binades"' in fields else None
        return measurement.binades if measurement else {}


def _cut(text: bytes) -> tuple[Batch, dict[int, bytes]] | None:
    """The batch without its results, and by position the JSON that follows each result's `case`.

    Every result has an outcome, so a start that was missed shows in their count.
    """
    head, *parts = _START.split(text)
    if not parts or len(parts) // 2 != text.count(b'"outcome"') or not (end := _END.search(parts[-1])):
        return None
    parts[-1], tail = parts[-1][: end.start()], parts[-1][end.start() :]
    return Batch.model_validate_json(head + tail), dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


def _parsed(text: bytes) -> tuple[Batch, dict[int, bytes]]:
    batch = Batch.model_validate_json(text)
    return batch, {each.case: each.model_dump_json(exclude={"case"})[1:].encode() for each in batch.results}
