"""Writing cases as JSON in the shape of WebNN's Web Platform Tests."""

import json
from collections.abc import Iterable

import numpy as np

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Values
from opfarm_suites.dtypes import bits_of, format_of
from opfarm_suites.files import assembly, literals
from opfarm_suites.files.forms import FORMAT
from opfarm_suites.graph import Option, Step
from opfarm_suites.operators import OPERATORS

_LONGEST_LIST = 2**16


def write_suite(cases: Iterable[Case]) -> str:
    return _indented({"format": FORMAT, "tests": [_test(case) for case in cases]}, "\n") + "\n"


def _indented(value: object, newline: str) -> str:
    """JSON in which whatever holds no object stays on one line, as a tensor's data does."""
    inner = f"{newline}  "
    if isinstance(value, dict) and any(map(_holds_object, value.values())):
        lines = (f"{inner}{json.dumps(key)}: {_indented(item, inner)}" for key, item in value.items())
        return f"{{{','.join(lines)}{newline}}}"
    if isinstance(value, list) and _holds_object(value):
        return f"[{','.join(inner + _indented(item, inner) for item in value)}{newline}]"
    return json.dumps(value, allow_nan=False)


def _holds_object(value: object) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def _test(case: Case) -> dict[str, object]:
    graph: dict[str, object] = {
        "inputs": {name: _tensor(tensor) for name, tensor in case.inputs.items()},
        "operators": [_operator(step) for step in case.steps],
    }
    if case.expected:
        graph["expectedOutputs"] = {name: _tensor(tensor) for name, tensor in case.expected.items()}
    if case.outputs != (tuple(case.expected) or assembly.unconsumed(case.steps)):
        graph["outputs"] = case.outputs

    operator, row = assembly.operator_and_row(case.steps)
    values_and_defaults = {
        "operator": (case.operator, operator),
        "row": (case.row, row),
        "dataType": (case.dtype, assembly.tested_dtype(case.inputs, case.steps)),
        "ordinary": (case.ordinary, True),
        "sequence": (case.sequence and case.sequence[-assembly.MAX_NAME :], None),
        "sweep": (case.sweep and case.sweep[-assembly.MAX_NAME :], None),
        "exact": (case.exact, False),
        "tolerance": (case.tolerance and case.tolerance.model_dump(), None),
    }
    extras = {key: value for key, (value, default) in values_and_defaults.items() if value != default}
    return {"name": case.id[-assembly.MAX_NAME :], **extras, "graph": graph}


def _tensor(tensor: Tensor) -> dict[str, object]:
    data = _data(tensor)
    return {
        "descriptor": {"dataType": tensor.dtype, "shape": tensor.shape},
        **({"recipe": json.loads(tensor.recipe.model_dump_json())} if data is None else {"data": data}),
        **({"constant": True} if tensor.constant else {}),
        **({"layout": tensor.layout} if tensor.layout else {}),
    }


def _data(tensor: Tensor) -> object | None:
    """The literal form, where there is one that reads back to the same recipe. A NaN's payload has none."""
    recipe = tensor.recipe
    if not isinstance(recipe, Values):
        return None
    count = len(recipe.data) // format_of(tensor.dtype.numpy).size
    if count not in (1, tensor.size) or count > _LONGEST_LIST:
        return None
    values = recipe.make(tensor.dtype, count)
    with np.errstate(invalid="ignore"):
        numbers = [float(str(value)) for value in values] if tensor.dtype.is_float else values.tolist()
    for number in tensor.lost:
        # It takes the place of the first element that it may have become, and so is lost again on reading.
        became = bits_of(literals.convert(np.array([number]), tensor.dtype))
        numbers[int((bits_of(values) == became).argmax())] = number
    data = [literals.spell(number) for number in numbers]
    if Values.of(literals.convert(literals.array(data, tensor.dtype), tensor.dtype)) != recipe:
        return None
    return data if count == tensor.size else data[0]


def _operator(step: Step) -> dict[str, object]:
    operator = OPERATORS[step.operator]
    operands: list[object] = [step.inputs] if operator.variadic else list(step.inputs)
    options = {name: _option(value) for name, value in step.options.items()}
    arguments: list[dict[str, object]] = []
    for name in operator.arguments:
        if name in operator.operands and operands:
            arguments.append({name: operands.pop(0)})
        elif name in options:
            arguments.append({name: options.pop(name)})
    if options or step.named:
        arguments.append({"options": {**step.named, **options}})
    outputs = step.outputs[0] if len(step.outputs) == 1 else step.outputs
    return {"name": step.operator, "arguments": arguments, "outputs": outputs}


def _option(value: Option) -> object:
    if isinstance(value, tuple):
        return [_option(item) for item in value]
    return value if isinstance(value, bool | str) else literals.spell(value)
