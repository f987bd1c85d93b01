"""Users' suite files: WebNN's Web Platform Tests as JSON or as scripts, a short TOML form, and ONNX models.

Profiles share this package's decoding, so the operators are imported only once a suite is read or written.
"""

from collections.abc import Iterable
from pathlib import Path

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.cases.suite import Suite
from opfarm_suites.models.options import ModelOptions


def load(path: Path, shelf: Shelf | None = None, options: ModelOptions | None = None) -> Suite:
    """Reads a .json, .toml or .js file, a model, or all such files and ONNX test folders under a folder.

    Every case that it returns is valid. A model needs a shelf, on which its large tensors are put.
    """
    from opfarm_suites.files.loading import read_suite

    return read_suite(path, shelf, options or ModelOptions())


def dump(cases: Iterable[Case]) -> str:
    """The text of a JSON suite file that loads back to the same digests."""
    from opfarm_suites.files.dumping import write_suite

    return write_suite(cases)
