"""The built-in suites."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from opfarm_suites.cases.suite import Suite
from opfarm_suites.errors import unknown

DESCRIPTIONS: Mapping[str, str] = {
    "ulp-table": "The 51 rows of the WebNN group's ULP table, on ordinary inputs",
    "quick": "ulp-table and a transformer's operators, plus long sums, huge angles, zeros and subnormals",
    "standard": "Every operator, option and type, with a family of cases for each known kind of fault",
    "exhaustive": "All 2^32 inputs of each unary float32 operator",
}
"""The suites that are fixed lists."""
EXPLORE = "explore"
SUITES: Mapping[str, str] = {
    **DESCRIPTIONS,
    EXPLORE: "New cases in every run, drawn from all options, sizes, values and small graphs",
}


@cache
def built_in(name: str) -> Suite:
    if name not in DESCRIPTIONS:
        raise unknown("suite", name, SUITES)
    # Imported late: generators load every operator's reference, which listing the suites does not need.
    from opfarm_suites.generators import exhaustive, ordinary, suites

    generate = {
        "ulp-table": ordinary.table,
        "quick": suites.quick,
        "standard": suites.standard,
        "exhaustive": exhaustive.exhaustive,
    }[name]
    with _collector_paused():
        return Suite(name, tuple(generate()))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nothing built here is garbage, and searching it again and again takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
