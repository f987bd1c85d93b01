"""A cause in printable words."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from opfarm_results.analysis.causes import Cause
from opfarm_results.analysis.signatures import PRIMED
from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.measurement import Scalar
from opfarm_results.records.records import Finding
from opfarm_results.records.reduction import Signature
from opfarm_results.records.spelling import show
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording.commands import shrinking
from opfarm_results.wording.highlights import DOES
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.graph import Step

_VALUES = 8
_CALLS = 3
_NATURES = {
    Nature.STEADY: "It fails alone, in a new process.",
    Nature.FLAKY: "It is flaky.",
    Nature.ORDER_DEPENDENT: "It depends on what ran before it.",
    None: "It did not fail again, alone or after what ran before it.",
}


def claim(signature: Signature) -> str:
    """Such as `conv2d with bias and padding is inaccurate in float32`."""
    needs = [need for need in signature.needs if need != PRIMED]
    does = DOES.get(signature.finding or signature.status)
    if signature.finding is Finding.INACCURATE:
        does = "is slightly inaccurate" if signature.slight else "is wrong"
    words = [
        "+".join(signature.operators),
        f"with {listed(needs, 8)}" if needs else "",
        f"after {PRIMED}" if PRIMED in signature.needs else "",
        does or "fails",
        f"in {listed(signature.dtypes, 12)}",
    ]
    return printable(" ".join(filter(None, words)))


def title(matrix: Matrix, cause: Cause) -> str:
    where = named(matrix.columns, np.array(cause.columns))
    return f"{claim(cause.signature)}, on {where} ({plural(cause.cases, 'case')})."


def evidence(cause: Cause) -> str:
    """What the small case gave, and what running it again has shown."""
    reduction = cause.lead.reduction
    unfinished = "" if reduction.finished else " Time ran out, so a smaller case may fail too."
    return printable(f"{reduction.observed.rstrip('. ')}. {_NATURES[reduction.nature]}{unfinished}")


def repro_command(matrix: Matrix, cause: Cause) -> str:
    folder = "-".join(("repro", *cause.signature.operators[:3]))
    entry = matrix.entry(cause.lead.column, cause.lead.case)
    return f"{shrinking(entry)} -o {shlex.quote(printable(folder))}"


def listing(unit: Sequence[Case]) -> Iterator[str]:
    """The small case as lines of a program."""
    if len(unit) > _CALLS:
        yield f"after {plural(len(unit) - _CALLS, 'other case')}:"
    for number, case in enumerate(unit[-_CALLS:]):
        if number:
            yield "and then:"
        lines = [f"{name} = {_tensor(tensor)}" for name, tensor in case.inputs.items()]
        lines += map(_step, case.steps)
        if len(case.outputs) > 1:
            lines.append(f"outputs: {', '.join(case.outputs)}")
        yield from (shorten(printable(line), 300) for line in lines)


def _tensor(tensor: Tensor) -> str:
    array = tensor.make().ravel()
    values = [show(each) for each in Scalar.first(array, _VALUES)]
    if array.size > 1 and array.tobytes() == array[:1].tobytes() * array.size:
        values = [f"all {values[0]}"]
    elif array.size > _VALUES:
        values.append("...")
    kind = " ".join(filter(None, ("constant" if tensor.constant else "", tensor.layout, str(tensor))))
    return f"{kind}: {', '.join(values)}"


def _step(step: Step) -> str:
    options = {name: list(v) if isinstance(v, tuple) else v for name, v in step.options.items()}
    words = [*step.inputs, *(f"{key}={value}" for key, value in (step.named | options).items())]
    return f"{', '.join(step.outputs)} = {step.operator}({', '.join(words)})"


def of_operators(matrix: Matrix, spots: Sequence[tuple[int, int]]) -> str:
    """Such as `conv2d (3) and max (1)`."""
    counts = Counter(printable(matrix.cases[case].operator) for _, case in spots)
    return listed([f"{operator} ({count:,})" for operator, count in counts.most_common()], 8)
