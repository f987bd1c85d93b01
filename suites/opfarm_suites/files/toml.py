"""Reading the short TOML form: one operator a case, as a person would type it from a bug report."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from opfarm_suites.cases.case import Case, Tensor, Tolerance
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files import assembly, fields, literals, tensors
from opfarm_suites.files.sources import Source, Wanted
from opfarm_suites.files.sweeps import Sweep, substituted, variables_in, words
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve, with_every_output
from opfarm_suites.tensor import DType, TensorType

_KEYS = (
    *("name", "operator", "dtype", "input", "inputs", "options", "sweep", "sequence"),
    *("expected", "tolerance", "exact", "ordinary"),
)


def read(document: Mapping[str, object], file: str, ids: assembly.Ids, folder: Path) -> Iterator[Case]:
    """Takes `[[case]]` tables, or the keys of one case at the top. .npy files are found from `folder`."""
    if not (document := fields.versioned(document)):
        raise BadInput('holds no case. Start one with: operator = "..."')
    if "case" in document:
        tables = fields.required(fields.table(document, ("case",)), "case", fields.one_or_more)
    else:
        tables = [fields.table(dict(document), ("case", *_KEYS))]

    # All are counted before any is expanded, so that too large a suite is refused at once.
    entries = []
    for number, table in enumerate(tables, 1):
        with fields.at(place := assembly.place(number, table)):
            entries.append((place, _Entry(fields.table(table, _KEYS), folder)))
    assembly.require_room(sum(entry.sweep.count for _, entry in entries))
    for place, entry in entries:
        with fields.at(place):
            yield from entry.cases(file, ids)


class _Entry:
    def __init__(self, table: Mapping[str, object], folder: Path) -> None:
        self._table = table
        self._operator = OPERATORS[fields.required(table, "operator", assembly.operator_name)]
        self._name = fields.optional(table, "name", assembly.label) or self._operator.name
        self._options = fields.optional(table, "options", fields.table) or {}
        with fields.at("sweep"):
            axes = fields.table(table.get("sweep", {}))
            if "dtype" in axes and "dtype" in table:
                raise BadInput("dtype: is given twice, here and in the case.")
            dtypes = {"dtype": table["dtype"]} if isinstance(table.get("dtype"), list) else {}
            self.sweep = Sweep(dtypes | axes)
        with fields.at("inputs"):
            self._inputs = self._sources(self._input_specs(), folder)
        with fields.at("expected"):
            expected = table.get("expected", {})
            self._expected = self._sources(
                expected if isinstance(expected, dict) else {"output": expected}, folder
            )
        with fields.at("sweep"):
            self._require_used_axes()

    def _sources(self, specs: Mapping[str, object], folder: Path) -> dict[str, Source]:
        return {
            name: fields.required(specs, name, lambda spec: Source(spec, folder, self.sweep.axes.keys()))
            for name in specs
        }

    def _input_specs(self) -> dict[str, object]:
        """By WebNN's names and in its order. concat's may have any names, and keep the file's order."""
        operands, named = self._operator.operands, self._operator.named
        specs = self._table.get("inputs", {})
        if isinstance(specs, list) and self._operator.variadic:
            specs = {f"input{position}": spec for position, spec in enumerate(specs)}
        if not isinstance(specs, dict):
            raise fields.wrong(specs, f"a table, such as: inputs.{operands[0]} = [1, 2, 3]")
        if "input" in self._table:
            if operands[0] in specs:
                raise BadInput(f"{operands[0]}: is given twice, here and as input.")
            specs = {operands[0]: self._table["input"], **specs}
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
        used = variables_in(self._options, self.sweep.axes.keys()).union(*(s.variables for s in sources))
        for key in self.sweep.axes:
            if key in self._operator.options and key in self._options and key not in used:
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
            with fields.at(f"with {words(point)}" if point else None):
                yield self._case(point, case_id, file, sweeps.get(group))

    def _titled(self, point: Mapping[str, object]) -> str:
        return f"{words(point)}/{self._name}" if point else self._name

    def _case(self, point: Mapping[str, object], case_id: str, file: str, sweep: str | None) -> Case:
        table, name = self._table, self._operator.name
        dtype = fields.optional(point if "dtype" in point else table, "dtype", tensors.dtype)
        inputs = {}
        for seed, (operand, source) in enumerate(self._inputs.items()):
            with fields.at(f"inputs: {operand}"):
                inputs[operand] = source.tensor(point, self._wanted(operand, dtype, seed))
        step = self._step(point)
        sequence = fields.optional(table, "sequence", assembly.label)
        case = Case(
            id=case_id,
            operator=name,
            row=name,
            dtype=assembly.tested_dtype(inputs, [step]),
            ordinary=fields.optional(table, "ordinary", fields.flag) is not False,
            sequence=sequence and f"{file}/{sequence}",
            sweep=sweep,
            inputs=inputs,
            steps=(step,),
            outputs=step.outputs,
            exact=bool(fields.optional(table, "exact", fields.flag)),
            tolerance=fields.optional(table, "tolerance", _tolerance),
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

    def _step(self, point: Mapping[str, object]) -> Step:
        with fields.at("options"):
            given = {key: substituted(value, point) for key, value in self._options.items()}
            given = {key: value for key, value in point.items() if key in self._operator.options} | given
            if operands := [key for key in given if key in self._operator.named]:
                raise BadInput(f"{operands[0]} is a tensor. Give it as inputs.{operands[0]}.")
            options = {key: fields.required(given, key, literals.option) for key in given}
        step = Step(
            operator=self._operator.name,
            inputs=tuple(name for name in self._inputs if name not in self._operator.named),
            named={name: name for name in self._inputs if name in self._operator.named},
            options=options,
            outputs=("output",),
        )
        return with_every_output(step)

    def _baseline(self, point: Mapping[str, object], types: Mapping[str, TensorType]) -> dict[str, Tensor]:
        baseline = {}
        with fields.at("expected"):
            for name, source in self._expected.items():
                if name not in types:
                    raise unknown("output", name, types)
                with fields.at(name):
                    baseline[name] = source.baseline(point, types[name])
        return baseline


def _tolerance(value: object) -> Tolerance:
    if not isinstance(value, dict) or len(value) != 1:
        raise fields.wrong(value, "{ ulp = 2 } or { absolute = 1e-3 }")
    (key,) = fields.table(value, ("ulp", "absolute"))
    return Tolerance(
        metric="ULP" if key == "ulp" else "ATOL", value=fields.required(value, key, fields.limit)
    )
