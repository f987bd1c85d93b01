"""Tensors from a file's types, shapes, literal values, recipes and .npy files."""

import json
import math
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, TypeAlias, get_args

import numpy as np
from pydantic import TypeAdapter

from opfarm_suites.cases.case import Tensor
from opfarm_suites.cases.recipes import Recipe, Values
from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.errors import BadInput, shown, unknown, wrong
from opfarm_suites.files import literals
from opfarm_suites.files.forms import Table, at, named_in, one_of, read_by
from opfarm_suites.layout import Layout
from opfarm_suites.models import nameless
from opfarm_suites.reference.lost_numbers import lost_in
from opfarm_suites.tensor import MAX_ELEMENTS, MAX_RANK, Array, DType, Shape

_RECIPE_KEYS = {
    recipe.model_fields["kind"].default: tuple(recipe.model_fields)
    for recipe in get_args(get_args(Recipe)[0])
}


def _shape(value: object) -> Shape:
    if not isinstance(value, list) or not all(_is_size(size) for size in value):
        raise wrong(value, "a list of whole numbers that are 1 or more")
    if len(value) > MAX_RANK:
        raise BadInput(f"has {len(value)} dimensions, over the limit of {MAX_RANK}.")
    sizes = tuple(map(int, value))
    if math.prod(sizes) > MAX_ELEMENTS:
        raise BadInput(f"{shown(value)} is over the limit of {MAX_ELEMENTS:,} elements in a tensor.")
    return sizes


def _is_size(size: object) -> bool:
    return (type(size) is int or (type(size) is float and size.is_integer())) and size >= 1


LayoutName: TypeAlias = Annotated[Layout, one_of("layout", Layout)]
DataType: TypeAlias = Annotated[DType, named_in(TYPE_NAMES)]
Sizes: TypeAlias = Annotated[Shape, read_by(_shape)]


def of_values(given: Array, dtype: DType, declared: Shape | None) -> Tensor:
    """A bare number fills the declared shape, a flat list is folded into it, and nesting must match it."""
    values = literals.convert(given, dtype)
    if declared is None:
        declared = values.shape
    elif values.ndim == 1 and values.size != math.prod(declared):
        hint = " A bare number, not in a list, fills any shape." if values.size == 1 else ""
        raise BadInput(
            f"has {values.size:,} values, but shape {list(declared)} holds {math.prod(declared):,}.{hint}"
        )
    elif values.ndim > 1 and values.shape != declared:
        raise BadInput(f"is nested as {list(values.shape)}, but the shape is {list(declared)}.")
    return Tensor(dtype=dtype, shape=declared, recipe=Values.of(values), lost=lost_in(given, dtype))


def of_recipe(table: Table, dtype: DType, declared: Shape) -> Tensor:
    keys = _RECIPE_KEYS.get(str(table.get("kind")), table)
    if others := [key for key in table if key not in keys]:
        raise unknown("key", others[0], keys)
    # By way of JSON, since that is the form in which a recipe is stored.
    recipe = _recipes().validate_json(json.dumps(table, default=str))
    recipe.check(dtype)
    return Tensor(dtype=dtype, shape=declared, recipe=recipe, lost=lost_in(np.array(recipe.stated()), dtype))


@cache
def _recipes() -> TypeAdapter[Recipe]:
    return TypeAdapter(Recipe)


def read_npy(path: Path, stated: DType | None = None) -> Array:
    """Maps the file, so that too large a shape is refused before it is read. It never unpickles."""
    with at(path):
        try:
            mapped = np.lib.format.open_memmap(path, mode="r")
        except OSError as error:
            raise BadInput(f"cannot be read: {error.strerror}.") from error
        except (ValueError, OverflowError, EOFError, TokenError) as error:
            raise BadInput(f"is not a whole .npy file of numbers, as numpy.save writes: {error}") from error
        with at("shape"):
            _shape(list(mapped.shape))
        if nameless.is_nameless(mapped):
            return nameless.named(mapped, stated.numpy if stated else None)
        if not np.isdtype(mapped.dtype, ("bool", "integral", "real floating")):
            raise BadInput(f"holds {mapped.dtype}, not real numbers.")
    return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
