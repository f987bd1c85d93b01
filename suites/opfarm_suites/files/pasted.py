"""Arrays and shapes as they are typed, or pasted from what a program printed."""

import re

from pydantic import JsonValue

from opfarm_suites.errors import BadInput, shown
from opfarm_suites.files import literals
from opfarm_suites.tensor import MAX_RANK, Shape

TOKEN = re.compile(r"[\[\]]|[^\s,\[\]]+")
_DTYPE = r"\bdtype\s*=\s*(?:(?:\w+\.)*dtype\()?['\"]?(?:\w+\.)*(\w+)"
_TYPED_ARRAY = r"\b(?:Big)?(\w+?)(?:Clamped)?Array\(\d+\)"
_NAMING = re.compile(f"{_DTYPE}|{_TYPED_ARRAY}", re.IGNORECASE)
# What numpy, PyTorch, JAX, tfjs and a browser's console print around an array.
_WRAPPING = re.compile(
    rf"{_NAMING.pattern}|\b(?:device|grad_fn|requires_grad|weak_type)\s*=\s*[\w:<>'\"]+"
    r"|\b(?:(?:np|numpy|torch|tf|jnp)\.)?(?:array|tensor\w*)\b|[()\"';]",
    re.IGNORECASE,
)
_SHAPE = re.compile(r"[1-9]\d*(?:[x\u00d7][1-9]\d*)+")


def spelt_shape(text: str) -> Shape | None:
    """The shape in a word such as `2x3`. None if it holds none."""
    return tuple(map(int, re.split("[x\u00d7]", text))) if _SHAPE.fullmatch(text) else None


def named_type(text: str) -> str | None:
    """The type that a printed array states, whether or not opfarm has it."""
    match = _NAMING.search(text)
    return (match[1] or match[2]).lower() if match else None


def nested(text: str) -> JsonValue:
    """A number or nested lists. Commas are optional, as numpy prints none."""
    stack: list[list[JsonValue]] = [[]]
    for token in TOKEN.findall(_WRAPPING.sub(" ", text.lstrip("\ufeff").replace("\u2212", "-"))):
        if token == "[" and len(stack) <= MAX_RANK:
            stack[-1].append(inner := list[JsonValue]())
            stack.append(inner)
        elif token == "]" and len(stack) > 1:
            stack.pop()
        elif (number := literals.spelt_number(token)) is not None:
            stack[-1].append(number)
        else:
            hint = " The array was printed with a gap." if token in ("...", "\u2026") else ""
            raise BadInput(f"cannot read {shown(text)}: {shown(token)} is not a number.{hint}")
    if len(stack) > 1:
        raise BadInput(f"cannot read {shown(text)}: a bracket is not closed.")
    return stack[0][0] if len(stack[0]) == 1 else stack[0]
