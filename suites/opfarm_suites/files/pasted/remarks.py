"""What stands around pasted values: their type and shape, a library's remarks, comments and headings."""

import re
from collections.abc import Iterator

import numpy as np

from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.errors import BadInput
from opfarm_suites.files.pasted.lists import value_in
from opfarm_suites.tensor import Shape

_DTYPE = (
    r"\b(?:dtype|data_?type) *[=:] *(?P<call>(?:\w+\.)*dtype\()?"
    r"(?P<quote>['\"]?)[<>]?(?P<dtype>\w[\w.]*)(?P=quote)(?(call)\))"
)
_SHAPE = r"\b(?:shape|size) *[=:] *[(\[](?P<shape>[\d, ]{0,200})[)\]]"
_REMARK = re.compile(
    rf"(?:,\s{{0,200}})?(?:{_DTYPE}|{_SHAPE}"
    r"|\b(?:device|grad_fn|requires_grad|weak_type|rank) *[=:] *[\w:<>'\"]+|\bnumpy=)|<tf\.Tensor:"
    # Chrome lists a typed array's properties after its values.
    r"|, *buffer: *\w*ArrayBuffer\(\d+\)[^\]\n]{0,300}",
    re.IGNORECASE,
)
_TYPE_IN_CODE = re.compile(
    r"\b(?:Big)?([A-Z][a-z]+\d+)(?:Clamped)?Array\b|\b(?:np|numpy)\.([a-z]+\d+)\(|\btorch\.(\w+)Tensor\("
    r"|\b(?:vec[234]|array)<(\w+)|\b([fiu](?:16|32))\("
)
_HALF_IN_WGSL = re.compile(r"\bvec[234]h\b|[\d.]h\b(?=\s*(?:[,)\]]|$))", re.MULTILINE)
_TYPE_WORD = re.compile(r"\b(?:(?:b?float|u?int)\d\w*|(?:fp?|bf)(?:16|32))\b", re.IGNORECASE)
# A spreadsheet's #N/A or #DIV/0! stands for a value, and a lone # may name a column.
_COMMENT = re.compile(r"(?<!\S)(?:#(?!N/A|[A-Z/0]+[!?]|#+$|[,;\t])|//).*|^ *```.*|/\*[^*]*\*/", re.MULTILINE)
_GAP = re.compile(r"\.\.\.|\u2026|\d more items?\b")
_STARTS_VALUES = re.compile(
    r"^[\s\"'|,;]*(?:[+-]?\.?\d|\.\.\.|\u2026|$|(?:#?N/?A|null|none|#[A-Z/0]+[!?])\W*$)"
    r"|[\[({]\s*(?:[-+.\d\[({\"']|nan|inf|true|false|null|$)|^\s*[\[({]\S*[\[({,]",
    re.IGNORECASE,
)


def stated_type(text: str, headings: str) -> str | None:
    """The type that the text states: under our name for it, or else under its own."""
    found = {TYPE_NAMES.get(name) or name.lower().rpartition(".")[2] for name in _type_names(text, headings)}
    if len(found) > 1:
        raise BadInput(f"it names the types {' and '.join(sorted(found))}. One input has one type.")
    return found.pop() if found else None


def _type_names(text: str, headings: str) -> Iterator[str]:
    for match in re.finditer(_DTYPE, text, re.IGNORECASE):
        # numpy's codes count bytes, so that its 'i8' is int64.
        is_code = match["quote"] and re.fullmatch("f[248]|[iu][1248]", match["dtype"])
        yield np.dtype(match["dtype"]).name if is_code else match["dtype"]
    yield from map("".join, _TYPE_IN_CODE.findall(text))
    yield from _TYPE_WORD.findall(headings)
    if _HALF_IN_WGSL.search(text):
        yield "float16"


def stated_shape(text: str) -> Shape | None:
    match = re.search(_SHAPE, text, re.IGNORECASE)
    return tuple(map(int, re.findall(r"\d+", match["shape"]))) if match else None


def without_remarks(text: str) -> str:
    """Every line keeps its number."""
    for remark in (_COMMENT, _REMARK):
        text = remark.sub(lambda match: "\n" * match[0].count("\n"), text)
    return text


def refuse_gap(text: str) -> None:
    if _GAP.search(text):
        raise BadInput(
            "the array was printed with a gap, so values are missing. Print it whole, with x.tolist() in "
            "Python or x.join(', ') in JavaScript, or save it with numpy.save."
        )


def is_heading(line: str) -> bool:
    """Whether a line above the values is a title or a header row. In doubt it is not, and so gets refused."""
    if re.fullmatch(r"(?:[,;\t]\d+)+", line):
        # pandas numbers the columns that have no names, and leaves the corner above its index empty.
        return re.findall(r"\d+", line) == [str(n) for n in range(len(re.findall(r"\d+", line)))]
    cells, words = re.split("[,;|\t]", line), re.split(r"[\s:=]+", line.strip())
    last = [value_in(word) for word in words[-2:]]
    ends_in_values = None not in last or isinstance(last[-1], float)
    starts_with_value = value_in(words[0]) is not None
    return not (
        _STARTS_VALUES.search(line)
        or starts_with_value
        or ends_in_values
        or any(value_in(cell) is not None for cell in cells)
    )
