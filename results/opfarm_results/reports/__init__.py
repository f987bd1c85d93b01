"""Reports: a module for each format, imported only when that format is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from opfarm_results.reports.formats import Format
from opfarm_results.wording.options import Options

if TYPE_CHECKING:
    from opfarm_results.matrix.matrix import Matrix


def render(
    matrix: "Matrix", format: Format, *, by_device: bool = False, width: int = 100, color: bool = False
) -> bytes:
    """Writes the matrix in a format. `width` and `color` are for the terminal table."""
    module = import_module(f"{__name__}.{Format(format).name.lower()}")
    report: bytes = module.render(matrix, Options(by_device, width, color))
    return report
