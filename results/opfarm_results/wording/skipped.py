"""Skipped cases in words: a line for each cause, however many cases it has."""

import re
from collections import defaultdict
from collections.abc import Iterable

from opfarm_suites.cases.suite import Skipped

_PARTICULARS = re.compile(r"\B'[^']*'\B|\S*[/\\]\S*|(?<![\w.])-?\d[\d.,e+-]*")
"""Quoted names, paths and numbers, in which reasons with one cause differ."""


def by_cause(skipped: Iterable[Skipped]) -> list[str]:
    causes = defaultdict(list)
    for each in skipped:
        causes[_cause(each)].append(each)
    return [_line(*alike) for alike in causes.values()]


def _cause(skipped: Skipped) -> str:
    folder = skipped.name.rpartition("/")[2]  # It may hold spaces, which would end a path.
    reason = re.sub(rf"(?<=[/\\]){re.escape(folder)}", "", skipped.reason)
    return _PARTICULARS.sub("", reason)


def _line(first: Skipped, *others: Skipped) -> str:
    which = f"{1 + len(others):,}, such as {first.name}" if others else first.name
    return f"skipped {which}: {first.reason}"
