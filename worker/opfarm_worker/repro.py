"""A backend's share of a repro script: the source of the calls that it makes, without opfarm.

The script around it has `np`, `inf`, `nan`, `unpack(text)` and `not_judged(cause)`, and judges the outputs.
"""

import base64
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import TypeAlias

import numpy as np

from opfarm_results.records.records import Target
from opfarm_suites.dtypes import Array, is_float
from opfarm_suites.graph import Graph
from opfarm_worker.protocol.shader import Shader

_LISTED = 64


@dataclass(frozen=True)
class Source:
    needs: str
    """The packages that the script needs, in words."""
    preamble: str
    """The imports and definitions that all cases share."""
    bodies: Sequence[Sequence[str]]
    """For each case, the statements of a function that has `inputs` by name, and returns the outputs so."""
    reads_inputs: bool = True
    """Without it there is no `inputs`, since the statements hold what they need."""


Cases: TypeAlias = Sequence[tuple[Graph, Mapping[str, Array]]]
Write: TypeAlias = Callable[[Target, Cases], Source]
"""Raises Unavailable if this machine lacks something that the writing needs."""
WriteShader: TypeAlias = Callable[[Target, Cases, str, Shader], Source]
"""The same for a target on which that operator is a user's whole shader."""


def filled(template: Path, **values: object) -> str:
    """The file's text, with each `$name` as a Python literal."""
    literals = {name: repr(value) for name, value in values.items()}
    return Template(template.read_text(encoding="utf-8")).substitute(literals)


def literal(array: Array) -> str:
    """Source for these very bits, readable where it can be."""
    flat, kind = array.ravel(), f'"{array.dtype}"'
    for period in (1, min(flat.size, _LISTED), 127):
        texts = [_float_text(value) if is_float(array) else str(int(value)) for value in flat[:period]]
        parsed = np.array(list(map(float if is_float(array) else int, texts)), array.dtype)
        if np.resize(parsed, flat.size).tobytes() == flat.tobytes():
            if period == 1:
                return f"np.full({array.shape}, {texts[0]}, {kind})"
            counting = np.array_equal(parsed, np.arange(1, parsed.size + 1))
            values = f"range(1, {parsed.size + 1})" if counting else f"[{', '.join(texts)}]"
            return f"np.resize(np.array({values}, {kind}), {array.shape})"
    return f"np.frombuffer({packed(flat.tobytes())}, {kind}).reshape({array.shape})"


def _float_text(value: object) -> str:
    """ml_dtypes prints a negative zero as -0, which Python would read as the integer 0."""
    return "-0.0" if str(value) == "-0" else str(value)


def packed(data: bytes) -> str:
    text = base64.b64encode(zlib.compress(data)).decode()
    return 'unpack("""\n{}\n""")'.format("\n".join(text[i : i + 100] for i in range(0, len(text), 100)))
