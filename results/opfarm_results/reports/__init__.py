"""Reports: a module for each format, imported only when that format is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from opfarm_results.reports.formats import Format
from opfarm_results.wording.options import Options

if TYPE_CHECKING:
    from opfarm_results.matrix.matrix import Matrix


def render(
    matrix: "Matrix",
    format: Format,
    *,
    by_device: bool = False,
    width: int = 100,
    color: bool = False,
    height: int | None = None,
) -> bytes:
    """Writes the matrix in a format. `width`, `color` and `height` are for the terminal table.

    With a `height`, that table is folded into so many lines.
    """
    name = "brief" if height and Format(format) is Format.TABLE else Format(format).name.lower()
    module = import_module(f"{__name__}.{name}")
    report: bytes = module.render(matrix, Options(by_device, width, color, height))
    return report
