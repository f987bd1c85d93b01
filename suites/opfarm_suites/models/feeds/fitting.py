"""Holds the inputs that a user gives against those that the model declares."""

import math
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TypeProto

from opfarm_suites.dtypes import Array
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.models import nameless
from opfarm_suites.models.carrying import Value, each, holds_floats, is_text
from opfarm_suites.models.data_sets import value_in
from opfarm_suites.models.feeds.signature import Wanted
from opfarm_suites.models.feeds.sizes import Sizes
from opfarm_suites.models.options import UNNAMED, Given, Typed


class Fitted(NamedTuple):
    values: dict[str, Value]
    fills: dict[str, Array]
    """For each input that was given as one number, that number."""
    notes: list[str]


def by_name(
    given: Mapping[str, Given], declared: Collection[str], weights: Container[str]
) -> dict[str, Given]:
    needed = [name for name in declared if name not in weights]
    listed = ", ".join(needed[:16]) or "none"
    named = dict(given)
    if UNNAMED in named:
        if len(needed) != 1 or needed[0] in named:
            raise BadInput(
                f"say which input is meant, as in --input NAME=FILE. The model's inputs: {listed}."
            )
        named[needed[0]] = named.pop(UNNAMED)
    for name in named:
        if name not in declared:
            raise BadInput(f"--input: {unknown('input', name, needed)}")
    return named


def fit(inputs: Sequence[Wanted], given: Mapping[str, Given], sizes: Sizes) -> Fitted:
    fitted = Fitted({}, {}, [])
    # Values without a shape go last, since the others may fix dimensions that they share.
    for wanted in sorted(inputs, key=lambda wanted: _is_flat(given.get(wanted.name))):
        if wanted.name in given:
            fitted.notes.extend(_on_pair(wanted, given[wanted.name], sizes))
            try:
                _fit(wanted, given[wanted.name], sizes, fitted)
            except BadInput as error:
                raise BadInput(f"the input {wanted.name!r} {error}") from None
    return fitted


def _on_pair(wanted: Wanted, given: Given, sizes: Sizes) -> Iterator[str]:
    """One number fills any shape, so only a shape of two elements speaks for reading `1,5` as two floats."""
    if isinstance(given, Typed) and given.pair and wanted.is_float:
        elements = math.prod(sizes.size_of(dim) or 0 for dim in wanted.dims or ())
        yield given.pair.as_two_floats(one_is_as_likely=elements != 2)


def _is_flat(given: Given | None) -> bool:
    return isinstance(given, Typed) and (not given.nested or given.values.ndim == 1)


def _fit(wanted: Wanted, given: Given, sizes: Sizes, fitted: Fitted) -> None:
    if isinstance(given, tuple):
        sizes.bind(wanted, given)
        return
    if isinstance(given, Typed):
        value: Value = _converted(given.of_bits(wanted.dtype) if given.of_bits else given.values, wanted)
        fitted.notes.extend(given.notes)
        assert isinstance(value, np.ndarray)
        if not value.ndim:
            fitted.fills[wanted.name] = value
            return
        if _is_flat(given) and wanted.dims is not None and value.ndim != len(wanted.dims):
            value = _folded(value, wanted, sizes)
    else:
        found = _decoded(given, wanted) if isinstance(given, Path) else given
        if isinstance(found, np.ndarray) and nameless.is_nameless(found):
            found = nameless.named(found, wanted.dtype)
        value = each(lambda array: _converted(array, wanted), found)
        if isinstance(found, np.ndarray) and not is_text(found) and found.dtype.name != wanted.dtype.name:
            verb = "rounded" if holds_floats(found) and wanted.is_float else "converted"
            fitted.notes.append(f"{verb} the input {wanted.name} from {found.dtype.name} to {wanted.dtype}.")
    if isinstance(value, np.ndarray):
        sizes.bind(wanted, value.shape)
        value = [value] if wanted.sequence else value
    fitted.values[wanted.name] = value


def _decoded(file: Path, wanted: Wanted) -> Value:
    # A plain tensor may have any type, since it is converted afterwards.
    kind = wanted.declared if wanted.sequence or wanted.declared.HasField("optional_type") else TypeProto()
    try:
        return value_in(file, kind)
    except BadInput as error:
        raise BadInput(f"cannot be taken from its .pb file: {error}") from None


def _converted(array: Array, wanted: Wanted) -> Array:
    """Floats are rounded to a float type. Any other conversion must keep every value."""
    wrong = f"but the model wants {wanted}"
    if is_text(array) != wanted.is_text:
        raise BadInput(f"holds {'strings' if is_text(array) else 'numbers'}, {wrong}.")
    if wanted.is_text:
        return array.astype(str).astype(object)
    if np.iscomplexobj(array) and not wanted.is_complex:
        raise BadInput(f"is {array.dtype}, {wrong}.")
    with np.errstate(all="ignore"):
        converted = np.array(array, wanted.dtype, order="C")
        if wanted.is_float and (holds_floats(array) or np.iscomplexobj(array)):
            lost = np.isfinite(array) & ~np.isfinite(converted)
        else:
            # A wrapped integer comes back the same, but with the other sign in between.
            lost = (converted.astype(array.dtype) != array) | ((converted < 0) != (array < 0))
    if lost.any():
        raise BadInput(
            f"is {array.dtype.name} and holds {array[lost].flat[0]}, {wrong}, which cannot hold that."
        )
    return converted


def _folded(values: Array, wanted: Wanted, sizes: Sizes) -> Array:
    """Where the batch and one more dimension are free, the values are one item of the batch."""
    dims = wanted.dims or ()
    shape = [sizes.size_of(dim) for dim in dims]
    if shape.count(None) > 1:
        shape = [
            1 if size is None and sizes.is_batch(dim) else size for dim, size in zip(dims, shape, strict=True)
        ]
    count = f"has {values.size:,} values, and the model wants {wanted}"
    if shape.count(None) > 1:
        raise BadInput(f"{count}. Show their shape with brackets, or give the free dimensions with --dim.")
    fixed = math.prod(size for size in shape if size is not None)
    if not fixed or values.size % fixed or (None not in shape and values.size != fixed):
        raise BadInput(f"{count}, which takes {'a multiple of ' if None in shape else ''}{fixed:,}.")
    return values.reshape([-1 if size is None else size for size in shape])
