"""Reading JSON in the shape of WebNN's Web Platform Tests.

A graph's outputs are its `outputs`, or else its `expectedOutputs`, or else the results that no step reads.
"""

import difflib
from collections.abc import Collection, Iterator
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field, JsonValue, TypeAdapter

from opfarm_suites.cases.case import Case, Tensor, Tolerance
from opfarm_suites.errors import BadInput, wrong
from opfarm_suites.files import assembly, literals, tensors
from opfarm_suites.files.forms import TEXT, Form, Limit, OneOrMore, Raw, Table, Text, at, read_by, versioned
from opfarm_suites.graph import Option, Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve

_NAMES: TypeAdapter[tuple[str, ...]] = TypeAdapter(OneOrMore[Text])


class _DescriptorForm(Form):
    dataType: tensors.DataType
    shape: tensors.Sizes | None = None


class _TensorForm(Form):
    descriptor: _DescriptorForm
    data: Raw = None
    recipe: Table = Field(default_factory=dict)
    constant: Raw = None
    layout: tensors.LayoutName | None = None


def _tensor(value: JsonValue) -> Tensor | None:
    """Gives None for a tensor without data. Such an output is judged against the reference."""
    form = _TensorForm.model_validate(value)
    dtype, shape, given = form.descriptor.dataType, form.descriptor.shape, form.model_fields_set
    if {"data", "recipe"} <= given:
        raise BadInput("has both data and a recipe. Give one.")
    if "recipe" in given:
        if shape is None:
            raise BadInput("descriptor: has no shape, which a recipe needs.")
        with at("recipe"):
            tensor = tensors.of_recipe(form.recipe, dtype, shape)
    elif "data" in given:
        with at("data"):
            tensor = tensors.of_values(literals.array(form.data, dtype), dtype, shape)
    else:
        return None
    if not isinstance(form.constant, bool | None):
        raise BadInput(f"constant: {wrong(form.constant, 'true or false')}")
    return tensor.model_copy(update={"constant": bool(form.constant), "layout": form.layout})


def _input(value: JsonValue) -> Tensor:
    if (tensor := _tensor(value)) is None:
        raise BadInput("has neither data nor a recipe.")
    return tensor


class _StepForm(Form):
    name: assembly.OperatorName
    arguments: OneOrMore[Table]
    outputs: Raw = None


def _step(value: JsonValue) -> Step:
    form = _StepForm.model_validate(value)
    operator = OPERATORS[form.name]
    positional, keywords = _arguments(form)
    if len(positional) > len(operator.arguments):
        raise BadInput(
            f"arguments: {form.name} takes {', '.join(operator.arguments)}, but {len(positional)} are given. "
            'Options go in an object under the key "options".'
        )
    inputs: list[str] = []
    named: dict[str, str] = {}
    options: dict[str, Option] = {}
    given = dict(zip(operator.arguments, positional, strict=False))
    if twice := given.keys() & keywords.keys():
        raise BadInput(f"arguments: {min(twice)} is given both by position and among the options.")
    for key, argument in (given | keywords).items():
        with at(repr(key)):
            if key in given and key in operator.operands:
                inputs += _NAMES.validate_python(argument)
            elif key in operator.named:
                named[key] = TEXT.validate_python(argument)
            else:
                options[TEXT.validate_python(key)] = literals.option(
                    assembly.respelt_option(operator, key, argument)
                )
    with at("outputs"):
        outputs = _NAMES.validate_python(form.outputs)
    return Step(operator=form.name, inputs=tuple(inputs), named=named, options=options, outputs=outputs)


def _arguments(form: _StepForm) -> tuple[list[JsonValue], Table]:
    """Arguments go by position: apart from `options`, their keys are only labels."""
    positional: list[JsonValue] = []
    keywords: Table = {}
    for group in form.arguments:
        for key, argument in group.items():
            if key != "options":
                positional.append(argument)
            elif isinstance(argument, dict):
                keywords |= argument
            elif argument is not None:
                raise BadInput(f"arguments: options: {wrong(argument, 'a table of keys and values')}")
    keywords.pop("label", None)  # WebNN's name for a step in error messages.
    return positional, keywords


class _GraphForm(Form):
    inputs: dict[Text, Annotated[Tensor, read_by(_input)]] = Field(min_length=1)
    operators: list[Annotated[Step, read_by(_step)]] = Field(min_length=1, fail_fast=True)
    expectedOutputs: dict[Text, Annotated[Tensor | None, read_by(_tensor)]] | None = None
    outputs: OneOrMore[Text] | None = None


class _ToleranceForm(Form):
    metric: Annotated[Literal["ULP", "ATOL"], BeforeValidator(lambda name: str(name).strip().upper())] = (
        Field(validation_alias=AliasChoices("metric", "metricType"))
    )
    metricType: Raw = None
    value: Limit


class _OpenForm(Form):
    @classmethod
    def on_other_key(cls, key: str, keys: Collection[str]) -> None:
        """Other tools' keys are ignored, unless they look like a slip for one of ours."""
        if key in _GraphForm.model_fields:
            raise ValueError(f'{key}: belongs inside a case\'s "graph".')
        if key not in ("source", "required") and difflib.get_close_matches(key, keys, cutoff=0.75):
            super().on_other_key(key, keys)


class _CaseForm(_OpenForm):
    name: assembly.Label | None = None
    graph: _GraphForm
    operator: assembly.OperatorName | None = None
    row: assembly.Label | None = None
    dataType: tensors.DataType | None = None
    ordinary: bool | None = None
    exact: bool | None = None
    sequence: assembly.Label | None = None
    sweep: assembly.Label | None = None
    tolerance: _ToleranceForm | None = None


class _FileForm(_OpenForm):
    tests: OneOrMore[Raw]


def read(document: JsonValue, file: str, ids: assembly.Ids) -> Iterator[Case]:
    """Takes `{"tests": [...]}`, the bare list, or one bare case."""
    # Another tool's file may use that key for a name of its own.
    if isinstance(document, dict) and isinstance(document.get("format"), int):
        document = versioned(document)
    if not isinstance(document, dict) or "graph" in document:
        document = {"tests": document}
    entries = _FileForm.model_validate(document).tests
    with at("tests"):
        assembly.require_room(len(entries))
    for number, entry in enumerate(entries, 1):
        with at(assembly.place(number, entry)):
            yield read_case(entry, number, file, ids)


def read_case(entry: JsonValue, number: int, file: str, ids: assembly.Ids) -> Case:
    return _case(entry, ids.claim(file, assembly.name_of(entry) or f"case {number}"), file)


def _case(entry: JsonValue, case_id: str, file: str) -> Case:
    form = _CaseForm.model_validate(entry)
    graph = form.graph
    expected = graph.expectedOutputs or {}
    operator, row = assembly.operator_and_row(graph.operators)
    case = Case(
        id=case_id,
        operator=form.operator or operator,
        row=form.row or row,
        dtype=form.dataType or assembly.tested_dtype(graph.inputs, graph.operators),
        ordinary=form.ordinary is not False,
        sequence=form.sequence and f"{file}/{form.sequence}",
        sweep=form.sweep and f"{file}/{form.sweep}",
        inputs=graph.inputs,
        steps=tuple(graph.operators),
        outputs=graph.outputs or tuple(expected) or assembly.unconsumed(graph.operators),
        exact=bool(form.exact),
        expected={name: tensor for name, tensor in expected.items() if tensor},
        tolerance=Tolerance(metric=limit.metric, value=limit.value) if (limit := form.tolerance) else None,
    )
    resolve(case)
    return case
