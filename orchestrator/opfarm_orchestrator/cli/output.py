"""Data goes to standard output, and notes to standard error. Text from outside is cleaned on the way."""

import os
import shlex
import sys
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from opfarm_orchestrator.cli import screen
from opfarm_results.text import duration, plural, printable, printable_json
from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from opfarm_orchestrator.protocol import Launch
    from opfarm_suites.record import Record

F = TypeVar("F", bound=str)


note = screen.note


def note_launch(launch: "Launch", where: str, notes: Sequence[str] = ()) -> None:
    with screen.few_notes():
        for text in (*notes, *launch.notes):
            note(text)
    kinds = {"case": launch.cases - launch.pieces, "exhaustive piece": launch.pieces}
    work = " and ".join(plural(count, kind) for kind, count in kinds.items() if count)
    asked = launch.exploration
    if asked and asked.seconds:
        work = f"{f'up to {asked.count:,} ' if asked.count else ''}cases for {duration(asked.seconds)}"
    elif asked and asked.count:
        work = plural(asked.count, "case")
    note(f"Run {launch.run}: {work} on {plural(launch.targets, 'target')} of {where}.")
    if asked:
        note(f"--seed {asked.seed} draws the same cases again.")


def width() -> int:
    return screen.width() if sys.stdout.isatty() else 100


def color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def command(*words: str) -> str:
    """A call of opfarm, ready to be pasted into a POSIX shell."""
    return shlex.join(["opfarm", *map(printable, words)])


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    from opfarm_results.wording.terminal import aligned

    return aligned([headings, *([printable(str(cell)) for cell in row] for row in rows)])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n".join(table(headings, rows)))


def paragraph(text: str, first: str = "", rest: str = "") -> tuple[str, ...]:
    """Wraps the text to the terminal. `first` leads the first line, and `rest` each of the others."""
    from opfarm_results.wording.terminal import wrapped

    return wrapped(printable(text), width(), first, rest)


def print_paragraph(text: str, first: str, rest: str) -> None:
    print("\n".join(paragraph(text, first, rest)))


def print_facts(facts: Mapping[str, str]) -> None:
    """Prints each fact on a line of its own, behind its label."""
    for label, text in facts.items():
        print(printable(f"{label:<9}{text}"))


def pairs(dimensions: Mapping[str, str], without: Container[str] = ()) -> str:
    return ", ".join(f"{key}={value}" for key, value in dimensions.items() if key not in without)


def is_stream(path: Path) -> bool:
    """Whether the path is standard output, a pipe or a device, none of which can be replaced."""
    return str(path) == "-" or (path.exists() and not path.is_file())


def print_json(records: Iterable["Record"]) -> None:
    print(printable_json(f"[{','.join(record.model_dump_json() for record in records)}]"))


def format_of(path: Path | None, suffixes: Mapping[F, str]) -> F:
    """The first format with the file's suffix, or else the first of all."""
    default, suffix = next(iter(suffixes)), path.suffix.lower() if path else ""
    if suffix and suffix not in suffixes.values():
        note(f"No format has the suffix {suffix}, so this is --format {default}.")
    return next((format for format, known in suffixes.items() if known == suffix), default)


def write(content: bytes, path: Path | None, extend: Callable[[Path], None] | None = None) -> None:
    """Writes to standard output, or to a file, whose old contents stay if the new ones cannot be written.

    `extend` adds to a plain file before it takes their place.
    """
    if path is None or str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        if is_stream(path):
            path.write_bytes(content)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_bytes(content)
            if extend:
                extend(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M %Z}"


def ago(when: datetime | None) -> str:
    if when is None:
        return "never"
    seconds = max(0.0, (datetime.now(UTC) - when).total_seconds())
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
