"""A suite from a file or a folder."""

import difflib
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.cases.suite import Skipped, Suite
from opfarm_suites.errors import BadInput
from opfarm_suites.files import assembly, toml, wpt
from opfarm_suites.files.decoding import parse_json, parse_toml, read_text
from opfarm_suites.files.forms import at
from opfarm_suites.files.scripts import reading as scripts
from opfarm_suites.models import folders
from opfarm_suites.models.options import ModelOptions
from opfarm_suites.models.recognising import is_model, refuse_mistakes

_SUFFIXES = (".json", ".toml", ".js")
_IN_FOLDERS = (".json", ".toml", ".any.js")
"""WPT's other scripts are only helpers."""
_ENDING = re.compile(r"(\.https)?\.any\.js$|\.\w+$", re.IGNORECASE)


def read_suite(path: Path, shelf: Shelf | None, options: ModelOptions) -> Suite:
    if is_model(path):
        return _read_models(path, shelf, options)
    if not (tests := set(folders.find(path) if path.is_dir() else ())):
        try:
            return _read_files(path, _files(path))
        except BadInput as error:
            raise BadInput(f"{error}{_model_in(path)}") from None
    # A test folder's own JSON is no suite, and ONNX also has a data.json for each model that it downloads.
    beside = [file for file in _under(path) if file.name != "data.json" and tests.isdisjoint(file.parents)]
    plain, models = _read_files(path, beside), _read_models(path, shelf, options)
    return Suite(str(path), plain.cases + models.cases, plain.skipped + models.skipped, models.notes)


def _read_files(path: Path, files: Sequence[Path]) -> Suite:
    cases: list[Case] = []
    skipped: list[Skipped] = []
    ids = assembly.Ids()
    folder = path if path.is_dir() else path.parent
    for file in files:
        # A name that is not UTF-8 on disk could not be stored.
        stem = _ENDING.sub("", file.relative_to(folder).as_posix()).encode(errors="replace").decode()
        found = _read(file, stem, ids, named=file == path)
        if found is None:
            skipped.append(Skipped(stem, f"it {scripts.NO_CASE}"))
        cases += found or ()
        with at(path):
            assembly.require_room(len(cases))
    if skipped and not cases:
        raise BadInput(f"{path}: holds no case, since each of its files {scripts.NO_CASE}.")
    return Suite(str(path), tuple(cases), tuple(skipped))


def _read_models(path: Path, shelf: Shelf | None, options: ModelOptions) -> Suite:
    if shelf is None:
        raise BadInput(f"{path}: a model cannot be used here. Run it with `opfarm run`.")
    if find_spec("onnx") is None:
        refuse_mistakes(path)
        raise BadInput(f'{path}: reading a model needs the onnx package: pip install "opfarm[onnx]"')
    from opfarm_suites.models import suite

    return suite.load(path, shelf, options)


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        if files := list(_under(path)):
            return files
        raise BadInput(f"{path}: holds no .json or .toml file, and no .any.js file of WPT.")
    if not path.exists():
        close = difflib.get_close_matches(path.name, [file.name for file in path.parent.glob("*")], n=1)
        raise BadInput(f"{path}: does not exist.{f' Did you mean {close[0]!r}?' if close else ''}")
    if path.suffix.lower() not in _SUFFIXES:
        refuse_mistakes(path)
        raise BadInput(
            f"{path}: a suite file's name ends with .json, .toml or .js, and a model's with .onnx."
        )
    return [path]


def _model_in(path: Path) -> str:
    """A downloaded model's folder also holds JSON files that are no suites."""
    models = sorted(path.rglob("*.onnx")) if path.is_dir() else []
    return f" To run a model, name its file, such as {models[0]}." if models else ""


def _under(folder: Path) -> Iterator[Path]:
    """In the same order on every system. Hidden files are left out: macOS puts a `._x.json` beside x.json."""
    for parts in sorted(path.relative_to(folder).parts for path in folder.rglob("*")):
        path = folder.joinpath(*parts)
        if (
            path.name.lower().endswith(_IN_FOLDERS)
            and path.is_file()
            and not any(p.startswith(".") for p in parts)
        ):
            yield path


def _read(file: Path, stem: str, ids: assembly.Ids, *, named: bool) -> list[Case] | None:
    """Gives None for a test of the browser's interface, which WPT's folder also has."""
    text = read_text(file)
    with at(file):
        if file.suffix.lower() == ".json":
            cases = list(wpt.read(parse_json(text), stem, ids))
        elif file.suffix.lower() == ".toml":
            cases = list(toml.read(parse_toml(text), stem, ids, file.parent))
        elif named or scripts.REGISTER in text:
            cases = scripts.read(text, file.parent, stem, ids)
        else:
            return None
        _require_whole_sequences(cases)
    return cases


def _require_whole_sequences(cases: Sequence[Case]) -> None:
    seen = set()
    for sequence, neighbours in groupby(cases, key=lambda case: case.sequence):
        if sequence is not None and sequence in seen:
            raise BadInput(
                f"{next(neighbours).id!r}: sequence: the cases of a sequence must follow one another."
            )
        seen.add(sequence)
