"""A case from what was typed or pasted after `opfarm try`. It is built as a TOML case is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from pydantic import JsonValue

from opfarm_suites.cases.case import Case
from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.errors import BadInput, shown, unknown
from opfarm_suites.files import assembly, literals
from opfarm_suites.files.forms import Table, at
from opfarm_suites.files.pasted import Paste, spelt_shape
from opfarm_suites.files.sources import TensorForm
from opfarm_suites.files.toml import CaseForm, Entry
from opfarm_suites.names import is_same_name
from opfarm_suites.operators import OPERATOR_NAMES, OPERATORS
from opfarm_suites.operators.definition import Operator
from opfarm_suites.operators.parameters import NotAList
from opfarm_suites.pairs import Pair
from opfarm_suites.tensor import DType, TensorType

_ANY_TENSOR = TensorType(dtype=DType.FLOAT32, shape=(1,))
_ASSIGNMENT = re.compile(r"([A-Za-z]\w*)=(.*)", re.DOTALL)
_OPTION_ITEM = re.compile(r"[^\s,\[\]()\"']+")
_BARE = re.compile(r"[^\[({]*")
_UNFINISHED = re.compile(r"new|\w*Array|(?:\w*Array)?\(\d+\)")
"""What a console prints before an array's bracket, with a space between."""

_Operand: TypeAlias = TensorForm | JsonValue
"""A shape, a .npy file or values that name their type, or else the values themselves."""


@dataclass
class _Remarks:
    notes: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    """The types that pasted values name, and opfarm does not have."""
    pairs: list[tuple[Pair, JsonValue]] = field(default_factory=list)
    """The words such as `1,5`, each with its two values."""


@at()
def typed_case(
    name: str, words: Sequence[str], shapes: Sequence[str] = (), dtype: str | None = None, file: str = "try"
) -> tuple[Case, list[str]]:
    """Gives the case, and notes on how the words were read. Its id starts with `file`, as in a suite file."""
    operator, remarks = OPERATORS[OPERATOR_NAMES.find(name)], _Remarks()
    if not is_same_name(name, operator.name):
        remarks.notes.append(
            f"{name} is {operator.name} here, with the options that `opfarm operators` shows."
        )
    name = operator.name
    unnamed, assigned = _sorted_out(words)
    dtype = _asked_type(dtype, assigned.pop("dtype", None))
    named: dict[str, _Operand] = {}
    options: Table = {}
    for key, text in assigned.items():
        if key in (*operator.operands, *operator.named):
            named[key] = _operand(text, remarks)
        elif key in operator.options:
            options[key] = _option(operator, key, text)
        else:
            raise unknown(f"option of {name}", key, (*operator.options, *operator.named))
    operands = [*_unnamed_operands(operator, unnamed, named, remarks), *map(_of_shape, shapes)]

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
                return case, [
                    *remarks.notes,
                    f"Read the lists as shapes, since {name} cannot take them as values.",
                ]
        raise
    remarks.notes += _on_pairs(case, _by_role(operator, operands, named), remarks)
    lacking = () if dtype else dict.fromkeys(remarks.lacking)
    return case, remarks.notes + [
        f"opfarm has no type {each}, so it runs as {case.dtype}." for each in lacking
    ]


def _on_pairs(case: Case, inputs: Mapping[str, _Operand], remarks: _Remarks) -> Iterator[str]:
    """Refuses a pair of floats that is the only input, where one float is as likely. Others get a note."""
    floats = [inputs.get(role) for role, tensor in case.inputs.items() if tensor.dtype.is_float]
    for pair, values in remarks.pairs:
        if values in floats:
            yield pair.as_two_floats(one_is_as_likely=len(inputs) == 1)


def _sorted_out(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The words without a name, and the text of each `NAME=VALUE`."""
    unnamed, assigned = list[str](), dict[str, str]()
    for word in map(str.strip, _rejoined(words)):
        if word.startswith("--"):
            raise BadInput(f"try has no flag {word!r}. An operator's option is given as NAME=VALUE.")
        if not (match := _ASSIGNMENT.fullmatch(word)):
            unnamed.append(word)
        elif match[1] in assigned:
            raise BadInput(f"{match[1]} is given twice")
        else:
            assigned[match[1]] = match[2].strip()
    return [word for word in unnamed if word.strip(",")], assigned


def _asked_type(flag: str | None, word: str | None) -> DType | None:
    """`dtype=float16` among the words is `--dtype float16`."""
    asked = {TYPE_NAMES.find(name) for name in (flag, word) if name}
    if len(asked) > 1:
        raise BadInput(f"--dtype {flag} and dtype={word} differ. Give one.")
    return asked.pop() if asked else None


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
        continues = depth > 0 or (whole and _UNFINISHED.fullmatch(whole[-1]))
        whole.append(f"{whole.pop()} {word}" if continues else word)
        depth += sum(map(word.count, "[({")) - sum(map(word.count, "])}"))
    return whole


def _unnamed_operands(
    operator: Operator, words: list[str], named: Mapping[str, _Operand], remarks: _Remarks
) -> list[_Operand]:
    """Where one operand is wanted, loose numbers are its elements."""
    wanted = [role for role in operator.operands if role not in named]
    if not words or len(wanted) != 1 or operator.variadic:
        return [_operand(word, remarks) for word in words]
    if all(_BARE.fullmatch(word) and not _is_reference(word) for word in words):
        # Read as one text, `0,5 1,5` shows that its commas may be decimal marks.
        words = [" ".join(words)]
    operands = [_operand(word, remarks) for word in words]
    loose = [item for operand in operands for item in (operand if isinstance(operand, list) else [operand])]
    numbers: list[JsonValue] = [item for item in loose if isinstance(item, int | float | str)]
    return [numbers] if len(numbers) == len(loose) else operands


def _is_reference(word: str) -> bool:
    """Whether the word is a shape, or says where the values are."""
    return bool(spelt_shape(word)) or word.lower().endswith(".npy") or Paste.is_elsewhere(word)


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


def _operand(word: str, remarks: _Remarks) -> _Operand:
    if spelt_shape(word):
        return _of_shape(word)
    if word.lower().endswith(".npy"):
        return TensorForm(file=str(Path(word).expanduser()))
    pasted = Paste.of(word).read()
    remarks.notes += pasted.notes
    if pasted.pair:
        remarks.pairs.append((pasted.pair, pasted.values))
    if pasted.dtype in list(DType):
        return TensorForm(values=pasted.values, dtype=DType(pasted.dtype))
    if pasted.dtype:
        remarks.lacking.append(pasted.dtype)
    return pasted.values


def _of_shape(text: str) -> TensorForm:
    if not re.fullmatch(r"(?:torch\.Size)?[\d\s,x\u00d7\[\]()]*", text):
        raise BadInput(f"a shape is whole numbers, as in 2,3 or 2x3, not {shown(text)}.")
    return TensorForm.model_validate({"shape": [int(size) for size in re.findall(r"\d{1,20}", text)]})


def _option(operator: Operator, name: str, text: str) -> JsonValue:
    items: list[JsonValue] = [
        {"true": True, "false": False}.get(item.lower(), item) for item in _OPTION_ITEM.findall(text)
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
