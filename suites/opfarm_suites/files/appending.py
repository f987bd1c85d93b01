"""Adds cases to the end of a suite file. The text that is there stays as it is, with its comments."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import tomlkit
from pydantic import JsonValue
from tomlkit.items import Item

from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.files import assembly, toml, wpt
from opfarm_suites.files.decoding import parse_json, parse_toml, read_text
from opfarm_suites.files.dumping import write_suite
from opfarm_suites.files.forms import FORMAT, at

_BRACKETS = 8
"""Other lists may follow `tests` in a JSON file."""


class SuiteFile:
    """A TOML or JSON suite, which need not exist yet. One that cannot be read is refused at once."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".toml", ".json"):
            raise BadInput(f"{path}: cases can be added only to a .toml or a .json file.")
        self._path, self._is_toml = path, path.suffix.lower() == ".toml"
        self._text = read_text(path) if path.exists() else ""
        with at(path):
            blank = self._is_toml and set(parse_toml(self._text)) <= {"format"}
            self.cases = [] if blank or not self._text.strip() else self._read(self._text)

    def extended(self, cases: Sequence[Case]) -> str:
        """The new text. It is read back, and must give the old cases unchanged and then these."""
        before, added = [(case.id, case.digest) for case in self.cases], [case.digest for case in cases]
        for text in self._in_toml(cases) if self._is_toml else self._in_json(cases):
            with suppress(BadInput), at(self._path):
                read = self._read(text)
                old, new = read[: len(before)], read[len(before) :]
                if [(case.id, case.digest) for case in old] == before and [c.digest for c in new] == added:
                    return text
        form = "[[case]] tables" if self._is_toml else 'a list of "tests"'
        raise BadInput(f"{self._path}: cases can be added only to a file that keeps its own in {form}.")

    def _read(self, text: str) -> list[Case]:
        if self._is_toml:
            return list(toml.read(parse_toml(text), "", assembly.Ids(), self._path.parent))
        return list(wpt.read(parse_json(text), "", assembly.Ids()))

    def _in_json(self, cases: Sequence[Case]) -> Iterator[str]:
        whole = write_suite(cases)
        if not self._text.strip():
            yield whole
        tests = whole[whole.index("[") + 1 : whole.rindex("]")].rstrip()
        end = len(self._text)
        for _ in range(_BRACKETS):
            if (end := self._text.rfind("]", 0, end)) < 0:
                return
            head = self._text[:end].rstrip()
            # The last case may have a trailing comma already, or a comment that would swallow a new one.
            for comma in (",", "", "\n,"):
                yield f"{head}{comma}{tests}{self._text[len(head) :]}"

    def _in_toml(self, cases: Sequence[Case]) -> Iterator[str]:
        head = self._text.rstrip("\n") if self._text.strip() else f"format = {FORMAT}"
        yield "\n\n".join([head, *map(_table, json.loads(write_suite(cases))["tests"])]) + "\n"


def _table(test: dict[str, JsonValue]) -> str:
    graph = test.pop("graph")
    assert isinstance(graph, dict)
    inputs = graph.pop("inputs")
    assert isinstance(inputs, dict)
    keys: dict[tuple[str, ...], JsonValue] = {(key,): value for key, value in test.items()}
    keys |= {("graph", "inputs", name): value for name, value in inputs.items()}
    keys |= {("graph", key): value for key, value in graph.items()}
    lines = (f"{tomlkit.key(key).as_string()} = {_inline(value).as_string()}" for key, value in keys.items())
    return "\n".join(["[[case]]", *lines])


def _inline(value: JsonValue) -> Item:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items() if item is not None})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    assert value is not None
    return tomlkit.item(value)
