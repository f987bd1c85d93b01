"""Reads what follows `--input`, `--dim` and `--precision`, and the files that those words name."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from opfarm_suites.cases.shelf import MAX_TENSOR_BYTES
from opfarm_suites.dtypes import FLOATS_16, TYPE_NAMES, format_of
from opfarm_suites.errors import BadInput, shown, unknown
from opfarm_suites.files import literals
from opfarm_suites.files.forms import at
from opfarm_suites.files.pasted import Paste, Pasted, spelt_shape
from opfarm_suites.models import limits, nameless
from opfarm_suites.models.options import UNNAMED, Given, ModelOptions, Typed
from opfarm_suites.tensor import Array, DType

_FILE_NAME = re.compile(r"[^\[\],]*\.[A-Za-z][A-Za-z0-9]*")


@dataclass(frozen=True)
class ModelFlags:
    inputs: Sequence[str] = ()
    dims: Sequence[str] = ()
    precision: str | None = None

    @property
    def words(self) -> tuple[str, ...]:
        """The flags with our own name for a type, for the command that repeats a run."""
        precisions = () if self.precision is None else (str(_precision(self.precision)),)
        flags = {"--input": self.inputs, "--dim": self.dims, "--precision": precisions}
        return tuple(word for flag, values in flags.items() for value in values for word in (flag, value))

    def read(self) -> ModelOptions:
        inputs: dict[str, Given] = {}
        dims: dict[str, int] = {}
        with at("--input"):
            for name, given in (each for word in self.inputs for each in _inputs(word)):
                if name in inputs:
                    raise BadInput(f"{repr(name) if name else 'an input without a name'} is given twice.")
                inputs[name] = given
        for name, size in map(_dim, self.dims):
            if dims.setdefault(name, size) != size:
                raise BadInput(f"--dim: {name!r} is given twice.")
        return ModelOptions(inputs, dims, _precision(self.precision))


def _precision(name: str | None) -> DType | None:
    if name is None:
        return None
    with at("--precision"):
        if (dtype := TYPE_NAMES.get(name)) not in FLOATS_16:
            raise unknown("type", name, [each.value for each in FLOATS_16])
    return dtype


def _dim(word: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,12})\s*", word, re.DOTALL)):
        raise BadInput(f"--dim takes a name and a whole number, as in batch_size=1, not {shown(word)}.")
    return match[1], int(match[2])


def _inputs(word: str) -> Iterator[tuple[str, Given]]:
    # The = may also belong to a file's name, or to the dtype of a pasted array.
    match = re.fullmatch(r"\s*([^=(\[]+?(?:\[\w*\])*)\s*=(.*)", word, re.DOTALL)
    name, text = match.groups() if match and not _is_file(word) else (UNNAMED, word)
    text = text.strip()
    if Path(text).suffix.lower() not in (".npy", ".npz"):
        yield name, _given(text)
        return
    with at(text):
        arrays = _numpy_file(Path(text).expanduser())
        if name and len(arrays) > 1:
            if name not in arrays:
                raise unknown("array", name, arrays)
            arrays = {name: arrays[name]}
    yield from ((name or own, array) for own, array in arrays.items())


def _is_file(word: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(word).is_file()
    return False


def _given(text: str) -> Given:
    if shape := spelt_shape(text):
        return shape
    if Path(text).suffix.lower() == ".pb":
        return Path(text).expanduser()
    if _FILE_NAME.fullmatch(text) and not Paste.is_elsewhere(text) and literals.spelt_number(text) is None:
        raise BadInput(
            f"{text}: an input's file is .npy, .npz, ONNX's .pb, or numbers in .json, .txt or .csv. "
            "Prepare it as the model expects, and save that with numpy.save."
        )
    paste = Paste.of(text)
    try:
        pasted = paste.read()
    except BadInput:
        with suppress(ValueError, RecursionError):
            strings = np.array(json.loads(paste.text), object)
            if strings.size and all(isinstance(each, str) for each in strings.flat):
                return Typed(strings, nested=True)
        raise
    with at(paste.origin):
        return _typed(pasted)


def _typed(pasted: Pasted) -> Typed:
    shape, flat = literals.flatten(pasted.values)
    if any(isinstance(item, list) for item in flat):
        raise BadInput("is ragged: it has a list beside a number.")

    def values(dtype: np.dtype[Any]) -> Array:
        """Whole numbers stay exact, and others are doubles."""
        if has_bits:
            try:
                format_of(dtype)
            except ValueError:
                raise BadInput("holds bits, which only a type of real numbers has.") from None
        numbers = [literals.of_bits(item, dtype) if isinstance(item, str) else item for item in flat]
        doubles, exact = literals.array(numbers, DType.FLOAT32), np.array(numbers)
        return (exact if exact.dtype.type in (np.int64, np.uint64) else doubles).reshape(shape)

    has_bits, stated = any(isinstance(item, str) for item in flat), TYPE_NAMES.get(pasted.dtype or "")
    if has_bits and not stated:
        return Typed(np.zeros(shape), pasted.nested, pasted.notes, values)
    return Typed(values((stated or DType.FLOAT32).numpy), pasted.nested, pasted.notes, pair=pasted.pair)


def _numpy_file(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file by name, or the one of an .npy file. It never unpickles."""
    try:
        if not zipfile.is_zipfile(path):
            mapped = np.lib.format.open_memmap(path, mode="r")
            limits.require_bytes(mapped.nbytes, MAX_TENSOR_BYTES, "one tensor")
            return {UNNAMED: _plain(mapped)}
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            limits.require_bytes(sum(each.file_size for each in members), MAX_TENSOR_BYTES, "inputs")
            read = np.lib.format.read_array
            return {each.filename.removesuffix(".npy"): _plain(read(archive.open(each))) for each in members}
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror or error}.") from error
    except (
        ValueError,
        OverflowError,
        EOFError,
        MemoryError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise BadInput(
            f"is not a whole file of plain arrays, as numpy.save or savez writes: {error}"
        ) from error


def _plain(array: Array) -> Array:
    if nameless.is_nameless(array):
        return np.array(array, order="C")
    if array.dtype.type not in (np.str_, np.bytes_) and not np.isdtype(array.dtype, ("bool", "numeric")):
        raise BadInput(f"holds {array.dtype}, not numbers or strings.")
    return np.array(array, array.dtype.newbyteorder("="), order="C")
