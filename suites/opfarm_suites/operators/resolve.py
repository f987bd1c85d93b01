"""Validates a case, fills in every default, and infers the type of every tensor."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count, islice

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.parts import outside_operands
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.graph import Graph, Option, Step
from opfarm_suites.layout import NEEDS, Placement
from opfarm_suites.operators import OPERATORS, definition_of
from opfarm_suites.operators.calls import Call, Named, Source
from opfarm_suites.operators.definition import Operator, call
from opfarm_suites.operators.shapes import require_rank
from opfarm_suites.tensor import MAX_ELEMENTS, MAX_RANK, DType, TensorType

_OLDER_NAMES = {"roundingType": "outputShapeRounding"}


def resolve(case: Case) -> Graph:
    # A model's case also holds what only its own nodes read, such as the shape of a Reshape.
    inputs = {name: case.inputs[name] for name in outside_operands(case.steps)} if case.model else case.inputs
    constants = [name for name, tensor in inputs.items() if tensor.constant]
    graph = resolve_steps(inputs, case.steps, case.outputs, constants)
    if case.piece and not OPERATORS[case.steps[0].operator].elementwise:
        raise BadInput("only an elementwise operator can be run in pieces")
    for name, tensor in () if case.model else case.expected.items():
        if name not in graph.outputs:
            raise BadInput(f"expected values: {unknown('output', name, graph.outputs)}")
        if (tensor.dtype, tensor.shape) != (graph.types[name].dtype, graph.types[name].shape):
            raise BadInput(f"the expected {name!r} is {tensor}, but the graph gives {graph.types[name]}")
        if tensor.layout:
            raise BadInput(f"the expected {name!r} has a layout, which only an input can have")
    placements = dict(_placements(inputs))
    return graph.model_copy(update={"placements": placements}) if placements else graph


def _placements(inputs: Mapping[str, Tensor]) -> Iterator[tuple[str, Placement]]:
    for name, tensor in inputs.items():
        if placement := tensor.placement:
            yield name, placement
        elif tensor.layout:
            raise BadInput(f"{name!r} is {tensor}, and to be {tensor.layout} it needs {NEEDS[tensor.layout]}")


def resolve_steps(
    inputs: Mapping[str, TensorType],
    steps: Iterable[Step],
    outputs: Sequence[str],
    constants: Sequence[str] = (),
    spare_names: Iterator[str] | None = None,
) -> Graph:
    """`spare_names` are for the inner tensors of decompositions, where the graph is itself one."""
    types = {name: _within_limits(name, x.dtype, x.shape) for name, x in inputs.items()}
    resolved = []
    for number, step in enumerate(steps, 1):
        try:
            resolved.append(resolve_step(step, types))
        except BadInput as error:
            known = f" ({step.operator})" if step.operator in OPERATORS else ""
            raise BadInput(f"step {number}{known}: {error}") from None
    _check_outputs(outputs, inputs, types)
    spare_names = spare_names or (name for n in count() if (name := f"inner{n}") not in types)
    return Graph(
        inputs=tuple(inputs),
        constants=tuple(constants),
        steps=tuple(resolved),
        outputs=tuple(outputs),
        types=types,
        decompositions={
            index: _decomposed(step, decomposition, types, spare_names)
            for index, step in enumerate(resolved)
            if (decomposition := definition_of(step).decomposition)
        },
    )


def _decomposed(
    step: Step,
    decomposition: Callable[..., Call | list[Call]],
    types: Mapping[str, TensorType],
    spare_names: Iterator[str],
) -> Graph:
    inputs = {name: types[name] for name in step.operands}
    operands = {name: Named(name, x.dtype, x.shape) for name, x in inputs.items()}
    results = call(decomposition, step, operands, types[step.outputs[0]])
    names = dict(zip(results if isinstance(results, list) else [results], step.outputs, strict=True))
    steps: dict[Call, Step] = {}

    def name_of(source: Source, role: str | None = None) -> str:
        if isinstance(source, Named):
            return source.name
        if not isinstance(source, Call):
            raise BadInput("it can read only the step's operands. For a constant, use linear.")
        if source not in steps:
            inner = source.as_step(names[source] if source in names else next(spare_names), name_of)
            others = islice(spare_names, output_count(inner) - 1)
            steps[source] = inner.model_copy(update={"outputs": (*inner.outputs, *others)})
        return steps[source].outputs[0]

    try:
        outputs = [name_of(result) for result in names]
        graph = resolve_steps(inputs, steps.values(), outputs, spare_names=spare_names)
        for name in outputs:
            if graph.types[name] != types[name]:
                raise BadInput(f"it gives {graph.types[name]}, but the operator gives {types[name]}")
    except BadInput as error:
        raise BadInput(f"the decomposition of {step.operator}: {error}") from None
    return graph


def output_count(step: Step) -> int:
    """How many outputs a step has. It need not be resolved, and its own `outputs` are not read."""
    operator = _operator(step)
    return operator.count(step) if operator.count else 1


def with_every_output(step: Step) -> Step:
    """Takes a step that names one output. Where it has several, they get that name and a number."""
    if (number := output_count(step)) == 1:
        return step
    return step.model_copy(update={"outputs": tuple(f"{step.outputs[0]}{n}" for n in range(number))})


def _operator(step: Step) -> Operator:
    if step.operator not in OPERATORS:
        raise unknown("operator", step.operator, OPERATORS)
    return OPERATORS[step.operator]


def resolve_step(step: Step, types: dict[str, TensorType]) -> Step:
    """Also adds the step's outputs to `types`."""
    operator, given = _operator(step), step.options
    tested = _check_types(operator, _operand_types(operator, step, types))
    if operator.parameters or step.options:
        step = step.model_copy(update={"options": _options(operator, step, tested)})

    shapes = call(operator.shape, step, types)
    shapes = shapes if isinstance(shapes, list) else [shapes]
    if len(shapes) != len(step.outputs):
        raise BadInput(f"has {_counted(len(shapes), 'output')}, but the step names {len(step.outputs)}")
    dtypes = call(operator.result, step, types) if operator.result else tested.dtype
    dtypes = dtypes if isinstance(dtypes, list) else [dtypes] * len(shapes)
    for name, dtype, shape in zip(step.outputs, dtypes, shapes, strict=True):
        if name in types:
            raise BadInput(f"the name {name!r} is already taken")
        types[name] = _within_limits(name, dtype, shape)
    for name, parameter in operator.parameters.items():
        if parameter.results and dtypes[0] not in parameter.results:
            if name in given:
                wanted = " or ".join(parameter.results)
                raise BadInput(f"option {name}: is for a result in {wanted}, but this one is {dtypes[0]}")
            del step.options[name]
    return step


def _operand_types(
    operator: Operator, step: Step, types: Mapping[str, TensorType]
) -> list[tuple[str, TensorType]]:
    if not step.inputs or not (operator.variadic or len(step.inputs) == len(operator.operands)):
        wanted = _counted(len(operator.operands), "operand")
        raise BadInput(f"takes {wanted} ({', '.join(operator.operands)}), but has {len(step.inputs)}")
    for role in step.named:
        if role not in operator.named:
            raise unknown("operand option", role, operator.named)
    operands = []
    for role, name in operator.roles(step):
        if name not in types:
            raise BadInput(f"{role}: {unknown('tensor', name, types)}")
        operands.append((role, types[name]))
    return operands


def _check_types(operator: Operator, operands: Sequence[tuple[str, TensorType]]) -> TensorType:
    """Gives the tested operand: the first that has no types of its own."""
    tested_role, tested = next(pair for pair in operands if pair[0] not in operator.other_dtypes)
    for role, operand in operands:
        allowed = operator.other_dtypes.get(role, operator.dtypes)
        if role not in operator.other_dtypes and operand.dtype != tested.dtype:
            raise BadInput(f"{role} is {operand.dtype}, but must be {tested.dtype} as {tested_role} is")
        if operand.dtype not in allowed:
            raise BadInput(f"{role} is {operand.dtype}, but must be one of {', '.join(allowed)}")
    require_rank(tested_role, tested, operator.ranks)
    return tested


def _options(operator: Operator, step: Step, tested: TensorType) -> dict[str, Option]:
    given = _given_options(operator, step)
    options: dict[str, Option] = {}
    for name, parameter in operator.parameters.items():
        try:
            default = parameter.default
            if name in given:
                options[name] = parameter.read(given[name], tested)
            elif name in operator.arguments:
                raise BadInput("is required")
            elif default is not None:
                value = default(tested, options) if callable(default) else default
                options[name] = parameter.read(value, tested)
        except BadInput as error:
            origin = "" if name in given or name in operator.arguments else " (left to its default)"
            raise BadInput(f"option {name}{origin}: {error}") from None
    return options


def _given_options(operator: Operator, step: Step) -> dict[str, Option]:
    given: dict[str, Option] = {}
    for written, value in step.options.items():
        name = _OLDER_NAMES.get(written, written)
        if name == "label":
            continue
        if name in operator.named:
            raise BadInput(f"option {name}: must be a tensor, not a plain value")
        if name not in operator.parameters:
            raise unknown("option", written, [*operator.parameters, *operator.named])
        if name in given and given[name] != value:
            raise BadInput(f"option {name}: is also given under its older name, with another value")
        given[name] = value
    return given


@lru_cache(maxsize=4096)
def _within_limits(name: str, dtype: DType, shape: tuple[int, ...]) -> TensorType:
    if len(shape) > MAX_RANK:
        raise BadInput(f"{name!r} has rank {len(shape)}, and the limit is {MAX_RANK}")
    tensor = TensorType(dtype=dtype, shape=shape)
    if tensor.size > MAX_ELEMENTS:
        raise BadInput(f"{name!r} is {tensor}: {tensor.size:,} elements, and the limit is {MAX_ELEMENTS:,}")
    return tensor


def _check_outputs(
    outputs: Sequence[str], inputs: Mapping[str, TensorType], types: Mapping[str, TensorType]
) -> None:
    if not outputs:
        raise BadInput("the graph has no output")
    if len(set(outputs)) < len(outputs):
        raise BadInput("the graph names one of its outputs twice")
    for name in outputs:
        if name in inputs:
            raise BadInput(f"the output {name!r} is an input. Pass it through identity.")
        if name not in types:
            raise unknown("output", name, types.keys() - inputs.keys())


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
