"""Single results of a stored batch, without parsing the others.

A page shows a fifth of a large run's results, and parsing all of them would take as long as the rest of its
work. So the JSON that `pack_batch` wrote is cut where each result starts. No text of a user's can pass for
such a place, since JSON escapes the quotes within a string, and no other `case` has a number for its value.
"""

import re

from pydantic import TypeAdapter

from opfarm_results.records.records import Batch, Result
from opfarm_results.store.encoding import pack_batch, unpack_batch
from opfarm_suites.cases import packing

_FIRST = b'"results":[{"case":'
_START = re.compile(rb'\{"case":(\d+),')
_BINADES = re.compile(rb'"binades":(\{"-?\d[^}]*\})')
_BY_EXPONENT = TypeAdapter(dict[int, int], config={"defer_build": True})


class OpenBatch:
    def __init__(self, packed: bytes) -> None:
        text = packing.inflate(packed, "results")
        if _FIRST not in text:  # Another program has laid it out in its own way.
            text = packing.inflate(pack_batch(unpack_batch(packed)), "results")
        before_traits, has_traits, _ = text.rpartition(b'],"traits":')
        head, *parts = _START.split(before_traits if has_traits else text.removesuffix(b"]}"))
        self.member = Batch.model_validate_json(head + b"]}").member
        self._results = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))

    def result(self, position: int) -> Result:
        return Result.model_validate_json(b'{"case":%d,%b' % (position, self._results[position].rstrip(b",")))

    def binades(self, position: int) -> dict[int, int]:
        """The `Measurement.binades` of a result."""
        found = _BINADES.search(self._results[position])
        return _BY_EXPONENT.validate_json(found[1]) if found else {}
