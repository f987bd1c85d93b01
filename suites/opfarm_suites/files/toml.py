"""Reading the short TOML form: one operator a case, as a person would type it from a bug report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import Field, JsonValue, SkipValidation, TypeAdapter

from opfarm_suites.cases.case import Case, Tensor, Tolerance
from opfarm_suites.errors import BadInput, unknown, wrong
from opfarm_suites.files import assembly, literals, tensors, wpt
from opfarm_suites.files.forms import (
    Form,
    Limit,
    OneOrMore,
    Raw,
    Table,
    at,
    one_of,
    read_by,
    respelt_type,
    versioned,
)
from opfarm_suites.files.sources import Source, TensorForm, Wanted
from opfarm_suites.files.sweeps import Point, Sweep, substituted, variables_in, words
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve, with_every_output
from opfarm_suites.tensor import DType, TensorType

_Operand: TypeAlias = TensorForm | JsonValue
_DTYPE: TypeAdapter[DType | None] = TypeAdapter(tensors.DataType | None)
_LIMITS = TypeAdapter(dict[Annotated[str, one_of("key", ("ulp", "absolute"))], Limit])


def _tolerance(value: JsonValue) -> Tolerance:
    if not isinstance(value, dict) or len(value) != 1:
        raise wrong(value, "{ ulp = 2 } or { absolute = 1e-3 }")
    key, limit = _LIMITS.validate_python(value, strict=True).popitem()
    return Tolerance(metric="ULP" if key == "ulp" else "ATOL", value=limit)


class CaseForm(Form):
    """A `[[case]]` table. Whatever may name a sweep's variable is read later, for each combination."""

    operator: assembly.OperatorName
    name: assembly.Label | None = None
    dtype: Raw = None
    input: Raw = None
    inputs: SkipValidation[Mapping[str, _Operand] | Sequence[_Operand]] = Field(default_factory=dict)
    options: Table = Field(default_factory=dict)
    sweep: Table = Field(default_factory=dict)
    sequence: assembly.Label | None = None
    expected: Raw = Field(default_factory=dict)
    tolerance: Annotated[Tolerance | None, read_by(_tolerance)] = None
    exact: bool = False
    ordinary: bool = True

    @classmethod
    def on_other_key(cls, key: str, keys: Collection[str]) -> None:
        """At the top of a file, the key may be a slip for `case`."""
        super().on_other_key(key, keys if key == "case" else ("case", *keys))


class _FileForm(Form):
    case: OneOrMore[Raw]


def read(document: Table, file: str, ids: assembly.Ids, folder: Path) -> Iterator[Case]:
    """Takes `[[case]]` tables, or the keys of one case at the top. .npy files are found from `folder`."""
    if not (document := versioned(document)):
        raise BadInput('holds no case. Start one with: operator = "..."')
    tables = _FileForm.model_validate(document).case if "case" in document else (document,)

    # All are counted before any is expanded, so that too large a suite is refused at once.
    entries: list[tuple[str, JsonValue, Entry | None]] = []
    for number, table in enumerate(tables, 1):
        with at(place := assembly.place(number, table)):
            # A case of several steps has a `graph`, and all its keys are as in JSON.
            is_graph = isinstance(table, dict) and "graph" in table
            entries.append(
                (place, table, None if is_graph else Entry(CaseForm.model_validate(table), folder))
            )
    assembly.require_room(sum(entry.sweep.count if entry else 1 for *_, entry in entries))
    for number, (place, table, entry) in enumerate(entries, 1):
        with at(place):
            yield from entry.cases(file, ids) if entry else [wpt.read_case(table, number, file, ids)]


class Entry:
    """Makes the cases of one table: one for each combination of its sweep."""

    def __init__(self, form: CaseForm, folder: Path) -> None:
        self._form = form
        self._operator = OPERATORS[form.operator]
        with at("sweep"):
            if "dtype" in form.sweep and form.dtype is not None:
                raise BadInput("dtype: is given twice, here and in the case.")
            axes = {"dtype": form.dtype, **form.sweep} if isinstance(form.dtype, list) else form.sweep
            self.sweep = Sweep({key: self._respelt(key, values) for key, values in axes.items()})
        with at("inputs"):
            self._inputs = {
                name: Source(spec, folder, self.sweep.axes) for name, spec in self._input_specs().items()
            }
        expected = form.expected if isinstance(form.expected, dict) else {"output": form.expected}
        self._expected = {name: Source(spec, folder, self.sweep.axes) for name, spec in expected.items()}
        with at("sweep"):
            self._require_used_axes()

    def _respelt(self, key: str, values: JsonValue) -> JsonValue:
        """A sweep's values become part of ids."""
        if key == "dtype":
            return respelt_type(values)
        return assembly.respelt_option(self._operator, key, values)

    def _input_specs(self) -> Mapping[str, _Operand]:
        """The inputs in WebNN's order. Those of concat may have any names, and keep the file's order."""
        operands, named = self._operator.operands, self._operator.named
        specs = self._form.inputs
        if isinstance(specs, list) and self._operator.variadic:
            specs = {f"input{position}": spec for position, spec in enumerate(specs)}
        if not isinstance(specs, dict):
            raise wrong(specs, f"a table, such as: inputs.{operands[0]} = [1, 2, 3]")
        if self._form.input is not None:
            if operands[0] in specs:
                raise BadInput(f"{operands[0]}: is given twice, here and as input.")
            specs = {operands[0]: self._form.input, **specs}
        if self._operator.variadic and specs:
            return specs
        for name in specs:
            if name not in (*operands, *named):
                raise unknown("input", name, (*operands, *named))
        if missing := [name for name in operands if name not in specs]:
            raise BadInput(f"{missing[0]} is missing. {self._operator.name} takes {', '.join(operands)}.")
        return {name: specs[name] for name in (*operands, *named) if name in specs}

    def _require_used_axes(self) -> None:
        sources = (*self._inputs.values(), *self._expected.values())
        used = variables_in(self._form.options, self.sweep.axes).union(*(s.variables for s in sources))
        for key in self.sweep.axes:
            if key in self._operator.options and key in self._form.options and key not in used:
                raise BadInput(f"{key}: is given twice, here and in the options.")
            if key not in (*used, "dtype", *self._operator.options):
                advice = unknown("option", key, ("dtype", *self._operator.options))
                raise BadInput(f'nothing uses "{key}" as a variable, and it is an {advice}')

    def cases(self, file: str, ids: assembly.Ids) -> Iterator[Case]:
        sizes = set().union(*(source.sizes for source in self._inputs.values()))
        sweeps: dict[str, str] = {}
        for point in self.sweep:
            case_id = ids.claim(file, self._titled(point))
            group = self._titled({key: value for key, value in point.items() if key not in sizes})
            if sizes and group not in sweeps:
                sweeps[group] = ids.claim(file, group)
            with at(f"with {words(point)}" if point else None):
                yield self._case(point, case_id, file, sweeps.get(group))

    def _titled(self, point: Point) -> str:
        name = self._form.name or self._operator.name
        return f"{words(point)}/{name}" if point else name

    def _case(self, point: Point, case_id: str, file: str, sweep: str | None) -> Case:
        form = self._form
        with at("dtype"):
            dtype = _DTYPE.validate_python(point.get("dtype", form.dtype))
        inputs = {}
        for seed, (operand, source) in enumerate(self._inputs.items()):
            with at(f"inputs: {operand}"):
                inputs[operand] = source.tensor(point, self._wanted(operand, dtype, seed))
        step = self._step(point)
        case = Case(
            id=case_id,
            operator=form.operator,
            row=form.operator,
            dtype=assembly.tested_dtype(inputs, [step]),
            ordinary=form.ordinary,
            sequence=form.sequence and f"{file}/{form.sequence}",
            sweep=sweep,
            inputs=inputs,
            steps=(step,),
            outputs=step.outputs,
            exact=form.exact,
            tolerance=form.tolerance,
        )
        types = resolve(case).types
        if self._expected:
            case = case.but(
                expected=self._baseline(point, {output: types[output] for output in step.outputs})
            )
            resolve(case)
        return case

    def _wanted(self, operand: str, dtype: DType | None, seed: int) -> Wanted:
        """Where operands differ in type, as gather's do, the case's type goes to those that may have it."""
        allowed = self._operator.other_dtypes.get(operand, self._operator.dtypes)
        if dtype not in allowed and any(
            dtype in other for other in (self._operator.dtypes, *self._operator.other_dtypes.values())
        ):
            dtype = None
        binary = operand == "indices" or allowed == (DType.UINT8,)
        return Wanted(dtype, allowed, seed=seed, binary=binary)

    def _step(self, point: Point) -> Step:
        with at("options"):
            given = {key: substituted(value, point) for key, value in self._form.options.items()}
            given = {key: value for key, value in point.items() if key in self._operator.options} | given
            if operands := [key for key in given if key in self._operator.named]:
                raise BadInput(f"{operands[0]} is a tensor. Give it as inputs.{operands[0]}.")
            options = {}
            for key, value in given.items():
                with at(key):
                    options[key] = literals.option(assembly.respelt_option(self._operator, key, value))
        step = Step(
            operator=self._operator.name,
            inputs=tuple(name for name in self._inputs if name not in self._operator.named),
            named={name: name for name in self._inputs if name in self._operator.named},
            options=options,
            outputs=("output",),
        )
        return with_every_output(step)

    def _baseline(self, point: Point, types: Mapping[str, TensorType]) -> dict[str, Tensor]:
        baseline = {}
        with at("expected"):
            for name, source in self._expected.items():
                if name not in types:
                    raise unknown("output", name, types)
                dtype, shape = types[name].dtype, types[name].shape
                with at(name):
                    baseline[name] = source.tensor(point, Wanted(dtype, (dtype,), shape, baseline=True))
        return baseline
