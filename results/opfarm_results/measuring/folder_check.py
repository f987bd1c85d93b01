"""Holding the outputs that an ONNX test folder states against the reference."""

from collections.abc import Mapping

import numpy as np

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.model import Model, Stated
from opfarm_suites.cases.parts import upstream
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.dtypes import Array, DType, is_float, wide
from opfarm_suites.graph import Foreign
from opfarm_suites.models.carrying import TEXT, measurable, parts_of, restored

NO_OUTPUTS = "it has no expected outputs"


def difference(case: Case, shelf: Shelf | None) -> str:
    """Words for the first stated output that is not the reference's. A stand-in is never compared."""
    model = case.model
    assert model is not None
    for name, tensor in case.expected.items():
        if any(node.unjudged for node in upstream([name], model.nodes)):
            continue
        theirs, ours = (_form(name, *x) for x in ((case.expected, model.stated), (model.results, model)))
        if theirs != ours:
            return f"{name} is {theirs} in the file and {ours} by the reference"
        foreign = model.foreign.get(name)
        reference = model.results[name].make(shelf)
        if foreign and foreign.element == TEXT:
            pair = [_strings(x, foreign) for x in (tensor.make(shelf), reference)]
        else:
            pair = [tensor.make(shelf), np.asarray(measurable(restored(reference, foreign)))]
        if words := _outside(name, pair[0], pair[1], model.stated):
            return words
    return ""


def why_unchecked(case: Case) -> str:
    assert case.model is not None
    if node := next((node for node in case.model.nodes if node.unjudged), None):
        return node.unjudged
    return "" if case.expected else NO_OUTPUTS


def _form(name: str, tensors: Mapping[str, Tensor], holder: Model | Stated) -> str:
    return str(holder.foreign.get(name) or tensors[name])


def _strings(carrier: Array, foreign: Foreign) -> Array:
    return np.concatenate([part.reshape(-1) for part in parts_of(restored(carrier, foreign))])


def _outside(name: str, stated: Array, reference: Array, tolerance: Stated) -> str:
    """As in ONNX's runner, the relative tolerance counts from the stated value."""
    if is_float(stated):
        rtol = tolerance.rtol_in(DType.of(stated))
        wrong = ~np.isclose(wide(reference), wide(stated), rtol, tolerance.atol, equal_nan=True)
        limit = f"outside rtol {rtol:g} and atol {tolerance.atol:g}"
    else:
        wrong, limit = np.asarray(stated != reference), "unequal"
    if not wrong.any():
        return ""
    index = np.unravel_index(wrong.argmax(), wrong.shape)
    place = f"{name}[{','.join(map(str, index))}]" if index else name
    words = f"{place} is {stated[index]!s} in the file and {reference[index]!s} by the reference"
    return f"{words}; {wrong.sum():,} of {wrong.size:,} {limit}"
