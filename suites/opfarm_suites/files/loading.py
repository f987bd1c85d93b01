"""A suite from a file or a folder."""

import difflib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import Skipped, Suite
from opfarm_suites.errors import BadInput
from opfarm_suites.files import assembly, toml, wpt
from opfarm_suites.files.decoding import parse_json, parse_toml, read_text
from opfarm_suites.files.forms import at

_SUFFIXES = (".json", ".toml")


def read_suite(path: Path) -> Suite:
    cases: list[Case] = []
    skipped: list[Skipped] = []
    ids = assembly.Ids()
    folder = path if path.is_dir() else path.parent
    for file in _files(path):
        # A name that is not UTF-8 on disk could not be stored.
        stem = file.relative_to(folder).with_suffix("").as_posix().encode(errors="replace").decode()
        entries = _read(file, stem, ids)
        cases += (entry for entry in entries if isinstance(entry, Case))
        skipped += (entry for entry in entries if isinstance(entry, Skipped))
        with at(path):
            assembly.require_room(len(cases))
    return Suite(str(path), tuple(cases), tuple(skipped))


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        if files := list(_under(path)):
            return files
        raise BadInput(f"{path}: holds no .json or .toml file.")
    if not path.exists():
        close = difflib.get_close_matches(path.name, [file.name for file in path.parent.glob("*")], n=1)
        raise BadInput(f"{path}: does not exist.{f' Did you mean {close[0]!r}?' if close else ''}")
    if path.suffix.lower() not in _SUFFIXES:
        raise BadInput(f"{path}: a suite file's name ends with .json or .toml.")
    return [path]


def _under(folder: Path) -> Iterator[Path]:
    """In the same order on every system. Hidden files are left out: macOS puts a `._x.json` beside x.json."""
    for parts in sorted(path.relative_to(folder).parts for path in folder.rglob("*")):
        path = folder.joinpath(*parts)
        if path.suffix.lower() in _SUFFIXES and path.is_file() and not any(p.startswith(".") for p in parts):
            yield path


def _read(file: Path, stem: str, ids: assembly.Ids) -> Sequence[Case | Skipped]:
    text = read_text(file)
    with at(file):
        if file.suffix.lower() == ".json":
            entries = list(wpt.read(parse_json(text), stem, ids))
        else:
            entries = list(toml.read(parse_toml(text), stem, ids, file.parent))
        _require_whole_sequences([entry for entry in entries if isinstance(entry, Case)])
    return entries


def _require_whole_sequences(cases: Sequence[Case]) -> None:
    seen = set()
    for sequence, neighbours in groupby(cases, key=lambda case: case.sequence):
        if sequence is not None and sequence in seen:
            raise BadInput(
                f"{next(neighbours).id!r}: sequence: the cases of a sequence must follow one another."
            )
        seen.add(sequence)
