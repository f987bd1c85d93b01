"""Reading JSON in the shape of WebNN's Web Platform Tests."""

import difflib
from collections.abc import Iterator, Mapping

from opfarm_suites.cases.case import Case, Tensor, Tolerance
from opfarm_suites.cases.suite import Skipped
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files import assembly, fields, literals, tensors
from opfarm_suites.graph import Option, Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve

_GRAPH_KEYS = ("inputs", "operators", "expectedOutputs", "outputs")
_CASE_KEYS = (
    "name",
    "graph",
    "tolerance",
    "exact",
    "ordinary",
    "sequence",
    "sweep",
    "operator",
    "row",
    "dataType",
)
_PACKED_TYPES = ("int4", "uint4")


class _PackedType(Exception):
    """A type that the tests use and WebNN's specification lacks."""


def read(document: object, file: str, ids: assembly.Ids) -> Iterator[Case | Skipped]:
    """Takes `{"tests": [...]}`, the bare list, or one bare case."""
    # Another tool's file may use that key for a name of its own.
    if isinstance(document, dict) and isinstance(document.get("format"), int):
        document = fields.versioned(document)
    if isinstance(document, dict) and "graph" not in document:
        document = _annotated(document, ("tests",)).get("tests")
    with fields.at("tests"):
        entries = [document] if isinstance(document, dict) else fields.items(document)
        assembly.require_room(len(entries))
    for number, entry in enumerate(entries, 1):
        with fields.at(assembly.place(number, entry)):
            test = _annotated(entry, _CASE_KEYS)
            case_id = ids.claim(file, fields.optional(test, "name", assembly.label) or f"case {number}")
            try:
                case = _case(test, case_id, file)
            except _PackedType as packed:
                yield Skipped(case_id, f"it uses {packed}, which is not one of WebNN's data types")
            else:
                resolve(case)
                yield case


def _annotated(value: object, keys: tuple[str, ...]) -> dict[str, object]:
    """A table that may carry other tools' keys, but none that looks like a slip for one of ours."""
    table = fields.table(value)
    for key in table:
        if key in _GRAPH_KEYS:
            raise BadInput(f'{key}: belongs inside a case\'s "graph".')
        if key not in (*keys, "source", "required") and difflib.get_close_matches(key, keys, cutoff=0.75):
            raise unknown("key", key, keys)
    return table


def _case(test: Mapping[str, object], case_id: str, file: str) -> Case:
    with fields.at("graph"):
        graph = fields.table(test.get("graph"), _GRAPH_KEYS)
    inputs = fields.required(graph, "inputs", _inputs)
    steps = fields.required(graph, "operators", _steps)
    expected = fields.optional(graph, "expectedOutputs", _expected) or {}
    outputs = fields.optional(graph, "outputs", _names) or tuple(expected) or assembly.unconsumed(steps)

    operator, row = assembly.operator_and_row(steps)
    sequence, sweep = (fields.optional(test, key, assembly.label) for key in ("sequence", "sweep"))
    return Case(
        id=case_id,
        operator=fields.optional(test, "operator", assembly.operator_name) or operator,
        row=fields.optional(test, "row", assembly.label) or row,
        dtype=fields.optional(test, "dataType", tensors.dtype) or assembly.tested_dtype(inputs, steps),
        ordinary=fields.optional(test, "ordinary", fields.flag) is not False,
        sequence=sequence and f"{file}/{sequence}",
        sweep=sweep and f"{file}/{sweep}",
        inputs=inputs,
        steps=steps,
        outputs=outputs,
        exact=bool(fields.optional(test, "exact", fields.flag)),
        expected={name: tensor for name, tensor in expected.items() if tensor},
        tolerance=fields.optional(test, "tolerance", _tolerance),
    )


def _tolerance(value: object) -> Tolerance:
    table = fields.table(value, ("metric", "metricType", "value"))
    metric = table.get("metric", table.get("metricType"))
    if str(metric).strip().upper() not in ("ULP", "ATOL"):
        with fields.at("metric"):
            raise fields.wrong(metric, '"ULP" or "ATOL"')
    limit = fields.required(table, "value", fields.limit)
    return Tolerance(metric="ULP" if str(metric).strip().upper() == "ULP" else "ATOL", value=limit)


def _inputs(value: object) -> dict[str, Tensor]:
    inputs = {}
    for name, entry in fields.table(value).items():
        with fields.at(repr(name)):
            tensor = _tensor(entry)
            if tensor is None:
                raise BadInput("has neither data nor a recipe.")
            inputs[fields.text(name)] = tensor
    if not inputs:
        raise BadInput("is empty. A graph needs an input.")
    return inputs


def _expected(value: object) -> dict[str, Tensor | None]:
    """An output without data is judged against the reference."""
    table = fields.table(value)
    expected = {}
    for name, entry in table.items():
        with fields.at(repr(name)):
            expected[fields.text(name)] = _tensor(entry)
    return expected


def _tensor(value: object) -> Tensor | None:
    table = fields.table(value, ("data", "recipe", "descriptor", "constant"))
    with fields.at("descriptor"):
        descriptor = fields.table(table.get("descriptor"), ("dataType", "shape"))
        if descriptor.get("dataType") in _PACKED_TYPES:
            raise _PackedType(descriptor["dataType"])
        dtype = fields.required(descriptor, "dataType", tensors.dtype)
        shape = fields.optional(descriptor, "shape", tensors.shape)
    if "data" in table and "recipe" in table:
        raise BadInput("has both data and a recipe. Give one.")
    if "recipe" in table:
        if shape is None:
            raise BadInput("descriptor: has no shape, which a recipe needs.")
        tensor = fields.required(table, "recipe", lambda recipe: tensors.of_recipe(recipe, dtype, shape))
    elif "data" in table:
        tensor = fields.required(
            table, "data", lambda data: tensors.of_values(literals.array(data, dtype), dtype, shape)
        )
    else:
        return None
    return (
        tensor.model_copy(update={"constant": True})
        if fields.optional(table, "constant", fields.flag)
        else tensor
    )


def _steps(value: object) -> tuple[Step, ...]:
    steps = []
    for number, entry in enumerate(fields.items(value), 1):
        with fields.at(f"item {number}"):
            steps.append(_step(fields.table(entry, ("name", "arguments", "outputs"))))
    return tuple(steps)


def _step(table: Mapping[str, object]) -> Step:
    name = fields.required(table, "name", assembly.operator_name)
    operator = OPERATORS[name]
    positional, keywords = fields.required(table, "arguments", _arguments)
    if len(positional) > len(operator.arguments):
        raise BadInput(
            f"arguments: {name} takes {', '.join(operator.arguments)}, but {len(positional)} are given. "
            'Options go in an object under the key "options".'
        )
    inputs: list[str] = []
    named: dict[str, str] = {}
    options: dict[str, Option] = {}
    given = dict(zip(operator.arguments, positional, strict=False))
    if twice := given.keys() & keywords.keys():
        raise BadInput(f"arguments: {min(twice)} is given both by position and among the options.")
    for key, value in (given | keywords).items():
        with fields.at(repr(key)):
            if key in given and key in operator.operands:
                inputs += _names(value)
            elif key in operator.named:
                named[key] = fields.text(value)
            elif value in _PACKED_TYPES:
                raise _PackedType(value)
            else:
                options[fields.text(key)] = literals.option(value)
    outputs = fields.required(table, "outputs", _names)
    return Step(operator=name, inputs=tuple(inputs), named=named, options=options, outputs=outputs)


def _arguments(value: object) -> tuple[list[object], dict[str, object]]:
    """Arguments go by position: apart from `options`, their keys are only labels."""
    positional: list[object] = []
    keywords: dict[str, object] = {}
    for group in fields.one_or_more(value):
        for key, argument in fields.table(group).items():
            if key != "options":
                positional.append(argument)
            elif argument is not None:
                with fields.at("options"):
                    keywords |= fields.table(argument)
    keywords.pop("label", None)  # WebNN's name for a step in error messages.
    return positional, keywords


def _names(value: object) -> tuple[str, ...]:
    return tuple(fields.text(name) for name in fields.one_or_more(value))
