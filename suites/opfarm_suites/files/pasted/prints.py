"""Arrays in brackets, as code has them and as numpy, PyTorch, JAX, tfjs, Node and browsers print them."""

import re
from dataclasses import dataclass, field

from pydantic import JsonValue

from opfarm_suites.errors import BadInput, shown
from opfarm_suites.files.pasted.lists import values_in
from opfarm_suites.tensor import MAX_RANK

_BRACKET = re.compile(
    r"(?:\b(?:new +)?(?P<name>[A-Za-z][\w.]{0,60}(?:<[\w, ]{1,20}>)?) ?)?"
    r"(?:\((?P<length>\d{1,12})\)\s*(?=[\[{]))?(?P<opening>[\[({])"
    r"|(?P<closing>[\])}])"
)
_CLOSING = {"[": "]", "(": ")", "{": "}"}
# A call that takes its values one by one, and one that takes them as a list or takes one alone.
_SPREADING = re.compile(r"vec[234]\w?(?:<.*>)?|array<.*>|\w*Array\.of")
_WRAPPING = re.compile(
    r"(?:\w+\.)*(?:\w*array(?:\.from)?|\w*tensor(?:\dd)?|constant|matrix|(?:b?float|u?int|[fiu])\d\w*)",
    re.IGNORECASE,
)
_TYPED_ARRAY = re.compile(r"\w+\d(?:Clamped)?Array")
_LABEL = re.compile(r"[A-Za-z_][\w .]{0,60}(?:\[\d*\] *)?[:=]\s*(?=\S)")
_KEY = re.compile(r"\"?\b(\d{1,12})\"?\s*:")
# What Safari prints after an array, and the end of a statement or of TensorFlow's print.
_ENDING = re.compile(r"(?<=\]) \(\d+\)(?: = \$\d+)?$|[;>]$")


@dataclass
class _Group:
    closing: str = ""
    name: str = ""
    length: int | None = None
    """The number of values that the print says it has."""
    has_comma: bool = False
    items: list[JsonValue] = field(default_factory=list)

    def add(self, text: str) -> None:
        self.has_comma |= "," in text
        if self.closing == "}" and (keys := _KEY.findall(text)):
            # JSON.stringify and Firefox give a typed array as an object.
            if list(map(int, keys)) != list(range(len(keys))):
                raise BadInput("the keys of an object must count from 0, as those of a typed array do.")
            text = _KEY.sub("", text)
        self.items += values_in(text, bracketed=bool(self.closing))

    def value(self) -> JsonValue:
        if self.length not in (None, len(self.items)):
            raise BadInput(f"it says that it has {self.length:,} values, and shows {len(self.items):,}.")
        if self.closing != ")" or _SPREADING.fullmatch(self.name):
            return self.items
        if not self.name:
            if len(self.items) == 1 and not self.has_comma and not isinstance(self.items[0], list):
                number = self.items[0]
                raise BadInput(
                    f"({number}) is ambiguous: a spreadsheet means -{number}. Write the one meant."
                )
            return self.items
        if len(self.items) != 1 or (
            _TYPED_ARRAY.fullmatch(self.name) and not isinstance(self.items[0], list)
        ):
            raise BadInput(f"{self.name}(...) must hold just the values, in one list.")
        return self.items[0]


def has_brackets(text: str) -> bool:
    return re.search(r"[\[\](){}]", text) is not None


def nested(text: str) -> JsonValue:
    """A number or nested lists."""
    text = _ENDING.sub("", text.strip())
    position = label.end() if (label := _LABEL.match(text)) else 0
    stack = [_Group()]
    for bracket in _BRACKET.finditer(text, position):
        stack[-1].add(text[position : bracket.start()])
        position = bracket.end()
        if bracket["opening"]:
            stack.append(_opened(bracket))
            if len(stack) > 2 * MAX_RANK + 2:
                raise BadInput(f"it is nested deeper than the limit of {MAX_RANK} dimensions.")
        elif bracket["closing"] == stack[-1].closing:
            value = stack.pop().value()
            stack[-1].items.append(value)
        else:
            raise BadInput(f"a {bracket['closing']} closes no bracket of its kind.")
    if len(stack) > 1:
        raise BadInput("a bracket is not closed.")
    stack[0].add(text[position:])
    return stack[0].items[0] if len(stack[0].items) == 1 else stack[0].items


def _opened(bracket: re.Match[str]) -> _Group:
    name, length = bracket["name"] or "", bracket["length"]
    if name and not (_SPREADING.fullmatch(name) or _WRAPPING.fullmatch(name)):
        raise BadInput(f"{shown(name)} is not a number, and code is not run. Paste the values that it gives.")
    return _Group(_CLOSING[bracket["opening"]], name, int(length) if length else None)
