"""Tells a model's file from the files that are mistaken for one. It needs no `onnx` package."""

import os
import re
from pathlib import Path

from opfarm_suites.errors import BadInput
from opfarm_suites.models import folders

POINTER = "a git-lfs pointer"
_HEAD_BYTES = 512
_EXPORT = "Export the model to ONNX first, with torch.onnx.export or `optimum-cli export onnx`."
_DOWNLOAD = "Download it again. On Hugging Face, a file's address has /resolve/ where its page's has /blob/."

# What each file starts with, what it is, and the remedy.
_MISTAKES = (
    (rb"version https://git-lfs", POINTER, "Fetch the file itself with `git lfs pull`."),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|\?xml|!--)", "an HTML page", _DOWNLOAD),
    (rb"PK\x03\x04.{26}[^\0]*\.pkl|\x80[\x02-\x05]", "a PyTorch file or another pickle", _EXPORT),
    (rb"PK\x03\x04|\x1f\x8b|.{257}ustar", "an archive", "Unpack it, and name the .onnx file."),
    (rb".{4}\0{4}\{\s*\"", "a safetensors file, which holds weights but no graph", _EXPORT),
    (rb"GGUF", "a GGUF file", "Export the model that it was made from, with `optimum-cli export onnx`."),
    (rb".{4}TFL3", "a TFLite file", "Convert it with `python -m tf2onnx.convert --tflite`."),
    (rb".{4}ORTM", "in ONNX Runtime's own .ort format", "Name the .onnx file that it was made from."),
    (rb"\x89HDF", "a Keras or other HDF5 file", "Convert it with tf2onnx."),
)


def is_model(path: Path) -> bool:
    """Whether the file is meant as a model. Under another suffix, one starts with its IR version."""
    if not path.is_file() or path.suffix.lower() in (".json", ".toml"):
        return False
    return path.suffix.lower() == ".onnx" or bool(re.match(rb"\x08[\x01-\x1f]", _head(path)))


def holds_models(path: Path) -> bool:
    """Whether the path is a model, an ONNX test folder, or a folder above one."""
    return bool(folders.find(path)) if path.is_dir() else is_model(path)


def own_name(path: Path) -> str:
    """The last part of the path, even where that is `.` or `..`. A link keeps its own name."""
    return Path(os.path.normpath(path.absolute())).name


def mistake_in(path: Path) -> tuple[str, str] | None:
    """What the file is, if that is a known other format, and how to get a model instead."""
    head = _head(path)
    return next(((what, remedy) for start, what, remedy in _MISTAKES if re.match(start, head, re.S)), None)


def refuse_mistakes(path: Path) -> None:
    if mistake := mistake_in(path):
        raise BadInput(f"{path}: is not an ONNX model. It is {mistake[0]}. {mistake[1]}")


def _head(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        return b""  # A pipe might never answer.
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}.") from error
