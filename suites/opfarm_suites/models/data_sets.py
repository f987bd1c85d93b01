"""One `test_data_set_N` of an ONNX test folder, as cases."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import OptionalProto, SequenceProto, TensorProto, TypeProto, ValueInfoProto

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Stated
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.dtypes import Array, DType
from opfarm_suites.errors import BadInput, shown
from opfarm_suites.models import limits
from opfarm_suites.models.carrying import Value, carried
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.reading import read_model
from opfarm_suites.models.weights import array_of, element_type

Message: TypeAlias = TensorProto | SequenceProto | OptionalProto

_MESSAGES: dict[str, type[Message]] = {
    "tensor_type": TensorProto,
    "sequence_type": SequenceProto,
    "optional_type": OptionalProto,
}


def read_data_set(
    data_set: Path, name: str, loaded: Loaded, shelf: Shelf, precision: DType | None
) -> tuple[Case, ...]:
    feeds = _inputs(data_set, loaded)
    outputs = _values(_numbered(data_set, "output"), loaded.model.graph.output)
    stated = _stated(data_set.parent / "data.json", outputs)
    try:
        whole, *nodes = read_model(name, loaded, feeds, shelf, expected=outputs, precision=precision)
    except BadInput as error:
        raise BadInput(f"{data_set}: {error}") from None
    assert whole.model is not None
    return whole.but(model=whole.model.model_copy(update={"stated": stated})), *nodes


def value_in(file: Path, kind: TypeProto) -> Value:
    """A .pb file does not say what it holds, so `kind` does."""
    return _value(_message(file, kind), kind)


def _stated(file: Path, outputs: Mapping[str, Value]) -> Stated:
    foreign = {name: found[1] for name, x in outputs.items() if (found := carried(x)) and found[1]}
    try:
        given = json.loads(_content(file)) if file.exists() else {}
        return Stated(foreign=foreign, **{key: given[key] for key in given.keys() & {"rtol", "atol"}})
    except (AttributeError, ValueError):
        raise BadInput(f"{file}: must be a JSON object, whose rtol and atol are not negative.") from None


def _inputs(data_set: Path, loaded: Loaded) -> dict[str, Value]:
    """An input that has an initializer needs no file."""
    declared, files = loaded.model.graph.input, _numbered(data_set, "input")
    needed = [x for x in declared if x.name not in loaded.weights]
    feeds = _values(files, needed if len(files) <= len(needed) else declared)
    for i, info in enumerate(needed):
        if info.name not in feeds:
            raise BadInput(f"{data_set}: has no input_{i}.pb, for the model's input {shown(info.name)}.")
    return feeds


def _numbered(data_set: Path, kind: str) -> dict[int, Path]:
    matches = ((re.fullmatch(rf"{kind}_(\d+)\.pb", file.name), file) for file in data_set.glob("*.pb"))
    return dict(sorted((int(match[1]), file) for match, file in matches if match))


def _values(files: Mapping[int, Path], declared: Sequence[ValueInfoProto]) -> dict[str, Value]:
    """Files count by their numbers, unless the names inside them are the model's own in another order."""
    for number, file in files.items():
        if number >= len(declared):
            raise BadInput(f"{file}: is one too many, since the model has only {len(declared)} of its kind.")
    messages = {number: _message(file, declared[number].type) for number, file in files.items()}
    by_name = {x.name: x for x in declared}
    named = len(by_name.keys() & {message.name for message in messages.values()}) == len(files)
    values = {}
    for number, message in messages.items():
        info = by_name[message.name] if named else declared[number]
        try:
            values[info.name] = _value(message, info.type)
        except BadInput as error:
            raise BadInput(f"{files[number]}: for {shown(info.name)}: {error}") from None
    return values


def _content(file: Path) -> bytes:
    try:
        limits.require_bytes(file.stat().st_size, limits.MAX_MESSAGE_BYTES, "a file of a test folder")
        return file.read_bytes()
    except OSError as error:
        raise BadInput(f"{file}: cannot be read: {error.strerror}.") from None


def _message(file: Path, kind: TypeProto) -> Message:
    form = _MESSAGES.get(kind.WhichOneof("value") or "tensor_type")
    if form is None:
        raise BadInput(f"{file}: is a map or a sparse tensor, which opfarm does not read.")
    try:
        message: Message = form.FromString(_content(file))
    except DecodeError:
        raise BadInput(
            f"{file}: is truncated, or is no {form.__name__}. Download or write it again."
        ) from None
    return message


def _value(message: Message, kind: TypeProto) -> Value:
    if isinstance(message, TensorProto):
        return _array(message, kind)
    if isinstance(message, SequenceProto):
        if message.elem_type not in (SequenceProto.UNDEFINED, SequenceProto.TENSOR):
            raise BadInput("opfarm reads only sequences of tensors.")
        return [_array(tensor, kind.sequence_type.elem_type) for tensor in message.tensor_values]
    held = (
        value for field, value in message.ListFields() if field.name in ("tensor_value", "sequence_value")
    )
    return next((_value(value, kind.optional_type.elem_type) for value in held), None)


def _array(tensor: TensorProto, kind: TypeProto) -> Array:
    declared = kind.tensor_type.elem_type
    # The files of onnx 1.17 hold the bits of bfloat16 as uint16.
    if (tensor.data_type, declared) == (TensorProto.UINT16, TensorProto.BFLOAT16):
        tensor.data_type = declared
    array = array_of(tensor)
    if declared and tensor.data_type != declared:
        raise BadInput(f"holds {array.dtype}, and the model says {element_type(declared)}.")
    return array
