"""A case from what was typed or pasted after `opfarm try`. It is built as a TOML case is."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from pydantic import JsonValue

from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.files import assembly, literals
from opfarm_suites.files.decoding import as_text, read_text
from opfarm_suites.files.forms import Table, at
from opfarm_suites.files.pasted import TOKEN, named_type, nested, spelt_shape
from opfarm_suites.files.sources import TensorForm
from opfarm_suites.files.toml import CaseForm, Entry
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.definition import Operator
from opfarm_suites.operators.parameters import NotAList
from opfarm_suites.tensor import DType, TensorType

_ANY_TENSOR = TensorType(dtype=DType.FLOAT32, shape=(1,))
_ASSIGNMENT = re.compile(r"([A-Za-z]\w*)=(.*)", re.DOTALL)

_Operand: TypeAlias = TensorForm | JsonValue
"""A shape, a .npy file or values that name their type, or else the values themselves."""


@at()
def typed_case(
    name: str, words: Sequence[str], shapes: Sequence[str] = (), dtype: str | None = None, file: str = "try"
) -> tuple[Case, list[str]]:
    """Gives the case, and notes on how the words were read. Its id starts with `file`, as in a suite file."""
    if name not in OPERATORS:
        raise unknown("operator", name, OPERATORS)
    operator = OPERATORS[name]
    operands: list[_Operand] = []
    named: dict[str, _Operand] = {}
    options: Table = {}
    lacking: list[str] = []
    for word in _rejoined(words):
        if word.startswith("--"):
            raise BadInput(f"try has no flag {word!r}. An operator's option is given as NAME=VALUE.")
        if not (match := _ASSIGNMENT.fullmatch(word.strip())):
            operands.append(_operand(word, lacking))
        elif match[1] in named or match[1] in options:
            raise BadInput(f"{match[1]} is given twice")
        elif match[1] in (*operator.operands, *operator.named):
            named[match[1]] = _operand(match[2], lacking)
        elif match[1] in operator.options:
            options[match[1]] = _option(operator, match[1], match[2])
        else:
            raise unknown(f"option of {name}", match[1], (*operator.options, *operator.named))
    operands = _gathered(operator, [operand for operand in operands if operand != []], named)
    operands += map(_of_shape, shapes)

    def build(operands: Sequence[_Operand]) -> Case:
        inputs = _by_role(operator, operands, named)
        common = dtype or _pasted_type(operator, inputs)
        if dtype:
            inputs = {role: _overruled(operator, role, x, dtype) for role, x in inputs.items()}
        form = CaseForm(operator=name, dtype=common, inputs=inputs, options=options)
        (case,) = Entry(form, Path()).cases(file, assembly.Ids())
        return case

    try:
        case = build(operands)
    except BadInput:
        if operands and all(map(_could_be_shape, operands)):
            with suppress(BadInput), at():
                case = build([_of_shape(str(operand)) for operand in operands])
                return case, [f"Read the lists as shapes, since {name} cannot take them as values."]
        raise
    notes = [f"opfarm has no type {each}, so it runs as {case.dtype}." for each in dict.fromkeys(lacking)]
    return case, [] if dtype else notes


def _pasted_type(operator: Operator, inputs: Mapping[str, _Operand]) -> DType | None:
    """The type for operands that name none. That of indices or of a condition says nothing of them."""
    forms = (
        x for role, x in inputs.items() if isinstance(x, TensorForm) and role not in operator.other_dtypes
    )
    return next((form.dtype for form in forms if form.dtype), None)


def _overruled(operator: Operator, role: str, operand: _Operand, dtype: str) -> _Operand:
    """`--dtype` replaces a pasted type wherever the operand may have it."""
    if isinstance(operand, TensorForm) and dtype in operator.other_dtypes.get(role, operator.dtypes):
        return operand.model_copy(update={"dtype": None})
    return operand


def _rejoined(words: Sequence[str]) -> list[str]:
    """A shell splits an array that was pasted without quotes."""
    whole, depth = list[str](), 0
    for word in words:
        continues = depth > 0 or (whole and re.fullmatch(r"\w+Array\(\d+\)", whole[-1]))
        whole.append(f"{whole.pop()} {word}" if continues else word)
        depth += sum(map(word.count, "[(")) - sum(map(word.count, "])"))
    return whole


def _gathered(operator: Operator, operands: list[_Operand], named: dict[str, _Operand]) -> list[_Operand]:
    """Where one operand is wanted, loose numbers are its elements."""
    wanted = [role for role in operator.operands if role not in named]
    loose = [item for operand in operands for item in (operand if isinstance(operand, list) else [operand])]
    numbers: list[JsonValue] = [item for item in loose if isinstance(item, int | float)]
    if operands and len(wanted) == 1 and not operator.variadic and len(numbers) == len(loose):
        return [numbers]
    return operands


def _by_role(
    operator: Operator, operands: Sequence[_Operand], named: dict[str, _Operand]
) -> dict[str, _Operand]:
    if operator.variadic and operands:
        return {f"input{position}": operand for position, operand in enumerate(operands)}
    roles = [role for role in operator.operands if role not in named]
    if len(operands) != len(roles):
        raise BadInput(
            f"{operator.name} takes {', '.join(operator.operands)}, and got {len(operands)} without a name. "
            "Give each as one word: 1,2,3 or '[[1, 2], [3, 4]]', a .npy file, or a shape such as 2x3."
        )
    return dict(zip(roles, operands, strict=True)) | named


def _operand(word: str, lacking: list[str]) -> _Operand:
    """Adds to `lacking` a type that the text names and opfarm does not have."""
    word = word.strip()
    if spelt_shape(word):
        return _of_shape(word)
    if word.lower().endswith(".npy"):
        return TensorForm(file=str(Path(word).expanduser()))
    text = word
    if word == "-":
        text = as_text(sys.stdin.buffer.read(), "standard input")
    elif word.lower().endswith((".json", ".txt", ".csv")):
        text = read_text(Path(word).expanduser())
    values, dtype = nested(text), named_type(text)
    if dtype in list(DType):
        return TensorForm(values=values, dtype=DType(dtype))
    if dtype:
        lacking.append(dtype)
    return values


def _of_shape(text: str) -> TensorForm:
    sizes = nested(re.sub("[x\u00d7]", ",", text))
    return TensorForm.model_validate({"shape": sizes if isinstance(sizes, list) else [sizes]})


def _option(operator: Operator, name: str, text: str) -> JsonValue:
    items: list[JsonValue] = [
        {"true": True, "false": False}.get(token.lower(), token)
        for token in TOKEN.findall(re.sub("[\"']", "", text))
        if token not in "[]"
    ]
    if len(items) != 1 or set(text) & set("[,"):
        return items
    with at(name):
        value = literals.option(items[0])
    try:
        operator.parameters[name].read(value, _ANY_TENSOR)
    except BadInput as error:
        return items if isinstance(error, NotAList) else items[0]
    return items[0]


def _could_be_shape(operand: object) -> bool:
    return isinstance(operand, list) and all(isinstance(size, int) and size > 0 for size in operand)
