"""A case with one thing less: an output, a step, an operand, an option or an axis.

What survives all of these is what the fault needs, however the case was drawn. No operator is known here.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.axes import SMALL, fitted
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Values
from opfarm_suites.errors import BadInput
from opfarm_suites.files.assembly import operator_and_row, tested_dtype
from opfarm_suites.graph import Option, Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve

_Edits: TypeAlias = Iterator[tuple[Hashable, Case]]
"""Cases that may not be valid. The key says what was done, so that near-twins can be edited alike."""


def leaner(unit: Unit) -> Iterator[Unit]:
    """An edit comes for all the cases that allow it, as a cache may need them alike, and then for each."""
    if (alike := (*(_named_like(primer, unit[-1]) for primer in unit[:-1]), unit[-1])) != unit:
        yield alike
    edits = [{} if case.model or case.exact or case.expected else dict(_edits(case)) for case in unit]
    for key in dict.fromkeys(key for each in reversed(edits) for key in each):
        valid = {n: case for n, each in enumerate(edits) if key in each and (case := _valid(each[key]))}
        choices = [valid, *({n: case} for n, case in valid.items())] if len(valid) > 1 else [valid]
        for chosen in filter(None, choices):
            yield tuple(chosen.get(n, case) for n, case in enumerate(unit))


def _named_like(primer: Case, case: Case) -> Case:
    """Sizes shrink together only in inputs of one name, and a step cut from a graph has other names."""
    made = {name for step in primer.steps for name in step.outputs}
    if primer.model or len(primer.inputs) != len(case.inputs) or made.intersection(case.inputs):
        return primer
    if primer.inputs.keys() == case.inputs.keys():
        return primer
    swap = dict(zip(primer.inputs, case.inputs, strict=True))
    inputs = {swap[name]: tensor for name, tensor in primer.inputs.items()}
    return primer.but(inputs=inputs, steps=tuple(_renamed(step, swap) for step in primer.steps))


def _edits(case: Case) -> _Edits:
    for name in case.outputs if len(case.outputs) > 1 else ():
        yield ("only", name), case.but(outputs=(name,))
        yield ("output", name), case.but(outputs=tuple(other for other in case.outputs if other != name))
    yield from _bypasses(case)
    for number, step in enumerate(case.steps):
        for key, edited in (*_fewer_operands(case, step), *_fewer_options(case, step)):
            yield (number, key), edited
    variables = {name: x.but(constant=False) for name, x in case.inputs.items() if x.constant}
    if len(variables) > 1:
        yield "constants", case.but(inputs=case.inputs | variables)
    for name, tensor in variables.items():
        yield ("constant", name), case.but(inputs=case.inputs | {name: tensor})
    yield from _fewer_axes(case)
    yield from _smaller_filters(case)
    for number, step in enumerate(case.steps):
        for key, edited in _smaller_options(case, step):
            yield (number, key), edited


def _valid(case: Case) -> Case | None:
    """The case without the steps and inputs that no output needs any more, if it is valid."""
    needed, steps = set(case.outputs), list[Step]()
    for step in reversed(case.steps):
        if needed.intersection(step.outputs):
            needed.update(step.operands)
            steps.insert(0, step)
    inputs = {name: tensor for name, tensor in case.inputs.items() if name in needed}
    with suppress(BadInput):
        resolve(case := case.but(inputs=inputs, steps=tuple(steps)))
        if all(step.operator != case.operator for step in steps):
            operator, row = operator_and_row(steps)
            case = case.but(operator=operator, row=row, dtype=tested_dtype(inputs, steps))
        return case
    return None


def _with(case: Case, step: Step, tensors: Mapping[str, Tensor] = {}, /, **changes: object) -> Case:
    steps = tuple(each.model_copy(update=changes) if each is step else each for each in case.steps)
    return case.but(steps=steps, inputs={**case.inputs, **tensors})


def _bypasses(case: Case) -> _Edits:
    """Whatever read a step's result reads one of its operands, so that the steps around it stay joined."""
    for number, step in enumerate(case.steps if len(case.steps) > 1 else ()):
        for place, operand in enumerate(step.inputs):
            swap = {step.outputs[0]: operand}
            steps = tuple(_renamed(other, swap) for other in case.steps if other is not step)
            outputs = tuple(dict.fromkeys(swap.get(name, name) for name in case.outputs))
            yield ("bypass", number, place), case.but(steps=steps, outputs=outputs)


def _renamed(step: Step, swap: Mapping[str, str]) -> Step:
    inputs = tuple(swap.get(name, name) for name in step.inputs)
    named = {role: swap.get(name, name) for role, name in step.named.items()}
    return step.model_copy(update={"inputs": inputs, "named": named})


def _fewer_operands(case: Case, step: Step) -> _Edits:
    for role in step.named:
        yield role, _with(case, step, named={key: name for key, name in step.named.items() if key != role})
    for place in range(len(step.inputs)) if OPERATORS[step.operator].variadic else ():
        yield place, _with(case, step, inputs=(*step.inputs[:place], *step.inputs[place + 1 :]))


def _fewer_options(case: Case, step: Step) -> _Edits:
    """Some options say how to read an operand, and can go only if that operand is changed to suit."""
    operands = {name: case.inputs[name] for name in step.inputs if name in case.inputs}
    parameters = OPERATORS[step.operator].parameters
    for name, value in step.options.items():
        rest = {other: each for other, each in step.options.items() if other != name}
        default = parameters[name].default if name in parameters else None
        if isinstance(value, str) and isinstance(default, str) and sorted(value) == sorted(default):
            # The letters of a layout such as `nhwc` name the axes, of the filter if the option says so.
            operand = step.inputs[1 if name.startswith("filter") else 0]
            turned = _turned(case, operand, [value.index(letter) for letter in default])
            yield (name, "turned"), _with(case, step, turned, options=rest)
        yield name, _with(case, step, options=rest)
        if value is True and len(step.outputs) > 1:
            # It may ask for the last output.
            *kept, last = step.outputs
            outputs = tuple(dict.fromkeys(kept[0] if each == last else each for each in case.outputs))
            yield (name, "output"), _with(case, step, options=rest, outputs=tuple(kept)).but(outputs=outputs)
        if type(value) is int and value > 1 and (tensor := operands.get(step.inputs[0])):
            # A count of groups divides an axis.
            for axis, size in enumerate(tensor.shape):
                if size % value == 0:
                    part = fitted(tensor, (*tensor.shape[:axis], size // value, *tensor.shape[axis + 1 :]))
                    yield (name, axis), _with(case, step, {step.inputs[0]: part}, options=rest)


def _turned(case: Case, operand: str, order: Sequence[int]) -> dict[str, Tensor]:
    """Transposes the inputs that an operand is made of, such as a quantised tensor and its scales."""
    sources = {operand}
    for step in reversed(case.steps):
        if sources.intersection(step.outputs):
            sources.update(step.operands)
    turned = {}
    for name, tensor in case.inputs.items():
        if name in sources and len(tensor.shape) == len(order) and tensor.size <= SMALL:
            array = tensor.make().transpose(order)
            turned[name] = tensor.but(shape=array.shape, recipe=Values.of(array))
    return turned


def _fewer_axes(case: Case) -> _Edits:
    """Axes of size 1 go, counted from the end as broadcasting counts them."""
    for back in range(max(len(tensor.shape) for tensor in case.inputs.values()), 0, -1):
        lower = {
            name: x.but(shape=(*x.shape[:-back], *x.shape[len(x.shape) - back + 1 :]))
            for name, x in case.inputs.items()
            if len(x.shape) >= max(back, 2) and x.shape[-back] == 1
        }
        if len(lower) > 1:
            yield ("rank", back), case.but(inputs=case.inputs | lower)
        for name, tensor in lower.items():
            yield ("rank", back, name), case.but(inputs=case.inputs | {name: tensor})


def _smaller_filters(case: Case) -> _Edits:
    """`axes.py` finds what can shrink by trying it larger, which a filter as large as its input cannot be."""
    later = (
        name for step in case.steps if not OPERATORS[step.operator].elementwise for name in step.inputs[1:]
    )
    for name in (name for name in dict.fromkeys(later) if name in case.inputs):
        shape = case.inputs[name].shape
        for axis in (axis for axis, size in enumerate(shape) if size in (2, 3)):
            smaller = fitted(case.inputs[name], (*shape[:axis], shape[axis] - 1, *shape[axis + 1 :]))
            yield ("filter", name, axis), case.but(inputs=case.inputs | {name: smaller})


def _smaller_options(case: Case, step: Step) -> _Edits:
    for name, value in step.options.items():
        items: Sequence[Option] = value if isinstance(value, tuple) else (value,)
        for place, item in enumerate(items):
            if type(item) is not int:
                continue
            for smaller in sorted({less for less in (0, 1, 2, item // 2) if 0 <= less < item}):
                new = (*items[:place], smaller, *items[place + 1 :]) if isinstance(value, tuple) else smaller
                yield (name, place, smaller), _with(case, step, options={**step.options, name: new})
