"""Which generators make up each built-in suite."""

from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from inspect import isgeneratorfunction
from itertools import chain

from opfarm_suites.cases.case import Case
from opfarm_suites.generators import ordinary
from opfarm_suites.generators.faults import argument_reduction, invariants, narrow_arithmetic, special_values
from opfarm_suites.operators.definition import ANY
from opfarm_suites.tensor import DType

Generator = Callable[[], Iterator[Case]]

FIELD_REPORTS: tuple[Callable[[Collection[DType]], Iterator[Case]], ...] = (
    argument_reduction.huge,
    special_values.zeros_and_subnormals,
    invariants.bounds,
    invariants.moved,
    narrow_arithmetic.byte_sums,
)
FAULT_KINDS = (
    # Twins come early, before other cases have filled a backend's caches.
    "faults.cache_state",
    "options",
    "faults.intermediate_range",
    "faults.argument_reduction",
    "faults.cancellation",
    "faults.narrow_arithmetic",
    "faults.integers_via_floats",
    "faults.integer_bands",
    "faults.builtin_domain",
    "faults.special_values",
    "faults.initial_value",
    "faults.ties",
    "faults.tails",
    "faults.kernel_variants",
    "faults.broadcast",
    "faults.window_geometry",
    "extensions",
    "storage_types",
    "faults.strides",
    "faults.fusion",
    "faults.quantized_graphs",
    "faults.fan_out",
    "faults.stale_memory",
    "faults.races",
    "faults.size_limits",
)
"""Each public generator of these modules makes cases, in the order in which they are written."""


def quick() -> Iterator[Case]:
    yield from ordinary.table()
    yield from ordinary.of_models()
    rows = {*ordinary.TABLE_ROWS, *ordinary.MODEL_ROWS}
    yield from (case for case in _field_reports(ordinary.TABLE_TYPES) if case.row in rows)


def standard() -> Iterator[Case]:
    first = {case.id: case for case in quick()}
    yield from first.values()
    yield from (
        case for case in chain(ordinary.every_operator(), _field_reports(ANY)) if case.id not in first
    )
    for kind in FAULT_KINDS:
        for generator in _generators(kind):
            yield from generator()


def _field_reports(dtypes: Collection[DType]) -> Iterator[Case]:
    return chain.from_iterable(generator(dtypes) for generator in FIELD_REPORTS)


def _generators(kind: str) -> list[Generator]:
    module = import_module(f"opfarm_suites.generators.{kind}")
    public = (
        member
        for name, member in vars(module).items()
        if not name.startswith("_") and member not in FIELD_REPORTS
    )
    return [each for each in public if isgeneratorfunction(each) and each.__module__ == module.__name__]
