"""The signature of a failure, and whether a known one covers it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from opfarm_results.analysis.symptoms import KINDS, gist_of
from opfarm_results.matrix.matrix import Entry
from opfarm_results.records.records import Finding
from opfarm_results.records.reduction import Signature
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.dtypes import float_format
from opfarm_suites.errors import BadInput
from opfarm_suites.files.assembly import tested_dtype
from opfarm_suites.graph import Graph, Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve, resolve_steps

PRIMED = "earlier calls"
"""What an order-dependent failure needs."""
_RAISED = "raised "
_LARGE_TENSOR = 256
_LARGE_VALUE = 255
"""No 8-bit integer is larger, nor is any of the ramps that shrinking puts in."""
_TINY_VALUE = 2.0**-20
_WRONG_VALUES = (Finding.INACCURATE, Finding.NOT_EXACT)
_BY_THE_WAY = (*_WRONG_VALUES, Finding.NON_FINITE, Finding.OUT_OF_BOUNDS, Finding.SIGNED_ZERO)
"""A fault that gives far wrong values shows as any of these, depending on the input."""


def signature_of(unit: Sequence[Case], entry: Entry) -> Signature:
    """The entry is the failure of the unit's last case."""
    case = unit[-1]
    finding = next((kind for kind in KINDS if kind in entry.faults), None)
    return Signature(
        operators=operators_of(case),
        dtypes=(tested_dtype(case.inputs, case.steps),),
        needs=tuple(sorted(needs_of(case) | ({PRIMED} if len(unit) > 1 else set()))),
        status=entry.status,
        finding=finding,
        gist=gist_of(entry),
        slight=finding is Finding.INACCURATE and _is_slight(entry),
    )


def operators_of(case: Case) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step.operator for step in case.steps))


def covers(known: Signature, other: Signature) -> bool:
    """Whether the fault that is known would also give the other failure."""
    return (is_named(known) or set(known.operators) == set(other.operators)) and lies_in(known, other)


def lies_in(known: Signature, other: Signature) -> bool:
    """As `covers`, for a graph that has not been shrunk, and so may have further operators."""
    return (is_named(known) or set(other.dtypes) <= set(known.dtypes)) and is_broader(known, other)


def is_broader(known: Signature, other: Signature) -> bool:
    """Whether, in any type, it needs no more than the other has, and fails at least as badly."""
    gross = known.finding in _WRONG_VALUES and not known.slight
    same_finding = known.finding is other.finding and (other.slight or not known.slight)
    return (
        may_cause(known, other.operators)
        and (is_named(known) or set(known.needs) <= set(other.needs))
        and (PRIMED in known.needs) == (PRIMED in other.needs)
        and (known.status, known.gist) == (other.status, other.gist)
        and (same_finding or (gross and other.finding in _BY_THE_WAY))
    )


def may_cause(known: Signature, operators: Sequence[str]) -> bool:
    """An optimiser raises one error beside many operators, so a message needs only one of its own."""
    return (any if is_named(known) else all)(operator in operators for operator in known.operators)


def is_named(signature: Signature) -> bool:
    """A library's own message tells its fault, whatever a case's type and options are. A signal does not."""
    return is_message(signature.gist)


def is_message(gist: str) -> bool:
    return gist.startswith(_RAISED)


def _is_slight(entry: Entry) -> bool:
    """A float keeps half of its bits, and an integer is off by one."""
    measurement = entry.measurement
    if measurement is None or measurement.worst is None or measurement.max_ulp is None:
        return False
    dtype = measurement.worst.expected.dtype
    limit = 2 ** (float_format(dtype.numpy).mantissa // 2) if dtype.is_float else 1
    return bool(measurement.max_ulp <= limit)


def needs_of(case: Case) -> set[str]:
    """A word for each thing that sets the case apart from the plainest call of its operators."""
    graph = resolve(case)
    needs = {"large tensors"} if case.size > _LARGE_TENSOR else set()
    for given, step in zip(case.steps, graph.steps, strict=True):
        needs.update(step.named, _options(graph, given, step), _operands(case, graph, step))
        if set(step.operands).intersection(graph.outputs):
            needs.add("an intermediate as output")
    for tensor in case.inputs.values():
        needs.update(_values(tensor))
    return needs


def _options(graph: Graph, given: Step, step: Step) -> Iterator[str]:
    """The options that differ from their defaults. A number that every call has says nothing."""
    types = {name: graph.types[name] for name in step.operands}
    for name in given.options.keys() & step.options.keys():
        value, default = step.options[name], OPERATORS[step.operator].parameters[name].default
        if name in OPERATORS[step.operator].arguments and not isinstance(value, str):
            continue
        if callable(default):
            plain = given.model_copy(
                update={"options": {k: v for k, v in given.options.items() if k != name}}
            )
            with suppress(BadInput):
                default = resolve_steps(types, [plain], step.outputs).steps[0].options.get(name)
        if value != default:
            yield f"{name}={str(value).lower()}" if isinstance(value, str | bool) else name


def _operands(case: Case, graph: Graph, step: Step) -> Iterator[str]:
    operator = OPERATORS[step.operator]
    for role, name in operator.roles(step):
        if (tensor := case.inputs.get(name)) and tensor.constant:
            yield f"constant {role}"
        if tensor and tensor.layout:
            yield f"{tensor.layout} {role}"
    if len(set(step.inputs)) < len(step.inputs):
        yield "one operand twice"
    if operator.elementwise and len({graph.types[name].size for name in step.inputs}) > 1:
        yield "broadcasting"


@np.errstate(all="ignore")
def _values(tensor: Tensor) -> Iterator[str]:
    sizes = np.abs(tensor.make().astype(np.float64))
    tiny = max(_TINY_VALUE, float_format(tensor.dtype.numpy).smallest_normal) if tensor.dtype.is_float else 0
    shown = {
        "NaN": np.isnan(sizes),
        "infinity": np.isinf(sizes),
        "large values": np.isfinite(sizes) & (sizes > _LARGE_VALUE),
        "tiny values": (sizes > 0) & (sizes < tiny),
    }
    return (word for word, where in shown.items() if where.any())
