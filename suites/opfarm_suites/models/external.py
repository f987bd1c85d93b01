"""Finds the weights that a model keeps in other files, and never outside its own folder."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from onnx import TensorProto

from opfarm_suites.errors import BadInput, shown
from opfarm_suites.models.recognising import POINTER, mistake_in
from opfarm_suites.tensor import Array

_MOST_POINTER_BYTES = 1024
_SAVE_AGAIN = "Put the weights themselves beside the model, under a plain name."


@dataclass(frozen=True)
class Extent:
    """Some bytes of a file, which was long enough when they were found."""

    file: Path
    offset: int
    length: int

    def mapped(self) -> Array:
        if not self.length:
            return np.empty(0, np.uint8)
        try:
            return np.asarray(np.memmap(self.file, np.uint8, "r", self.offset, self.length))
        except (OSError, ValueError) as error:
            raise BadInput(f"{self.file}: cannot be read: {error}") from error


def extent_of(tensor: TensorProto, length: int, model: Path) -> Extent:
    """`length` is the number of bytes that the tensor's type and shape take."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    offset, stated = (_count(entries, key) for key in ("offset", "length"))
    if stated and stated != length:
        raise BadInput(f"has {stated:,} bytes in {shown(location)}, but its shape takes {length:,}.")
    file = _inside(location, model)
    size = file.stat().st_size
    if size < _MOST_POINTER_BYTES and (mistake := mistake_in(file)) and mistake[0] == POINTER:
        raise BadInput(f"its external data {shown(location)} is {POINTER}. {mistake[1]}")
    if size < offset + length:
        raise BadInput(
            f"its external data {shown(location)} is cut short: it has {size:,} bytes, "
            f"and at least {offset + length:,} are needed. Download or copy it again."
        )
    return Extent(file, offset, length)


def _count(entries: dict[str, str], key: str) -> int:
    text = entries.get(key) or "0"
    if not isinstance(text, str) or not re.fullmatch(r"[0-9]{1,20}", text):
        raise BadInput(f"the {key} of its external data is {shown(text)}, not a number of bytes.")
    return int(text)


def _inside(location: str, model: Path) -> Path:
    if not location or not isinstance(location, str) or "\0" in location:
        raise BadInput(f"its external data has no usable location: {shown(location)}.")
    # Windows' rules know both kinds of slash, and so give the same answer on every system.
    named = PureWindowsPath(location)
    if named.anchor or ".." in named.parts:
        raise BadInput(f"its external data {shown(location)} is outside the model's folder. {_SAVE_AGAIN}")
    try:
        file = model.parent.joinpath(*named.parts).resolve(strict=True)
    except (OSError, RuntimeError):
        raise BadInput(
            f"its external data {shown(location)} is missing. Copy or download it too, beside the model."
        ) from None
    # In Hugging Face's cache, the model and its data are both links into one folder of blobs.
    blobs = model.resolve().parent
    if not file.is_relative_to(model.parent.resolve()) and not (
        blobs.name == "blobs" and file.parent == blobs
    ):
        raise BadInput(
            f"its external data {shown(location)} is a link to outside the model's folder. {_SAVE_AGAIN}"
        )
    if not file.is_file():
        raise BadInput(f"its external data {shown(location)} is not a file. {_SAVE_AGAIN}")
    return file
