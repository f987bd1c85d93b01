"""Users' suite files: JSON in the shape of WebNN's Web Platform Tests, and a short TOML form.

Profiles share this package's decoding, so the operators are imported only once a suite is read or written.
"""

from collections.abc import Iterable
from pathlib import Path

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.suite import Suite


def load(path: Path) -> Suite:
    """Reads a .json or .toml file, or all that are under a folder. Every case that it returns is valid."""
    from opfarm_suites.files.loading import read_suite

    return read_suite(path)


def dump(cases: Iterable[Case]) -> str:
    """The text of a JSON suite file that loads back to the same digests."""
    from opfarm_suites.files.dumping import write_suite

    return write_suite(cases)
