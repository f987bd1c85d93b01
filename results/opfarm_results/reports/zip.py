"""A bundle: the runs' data for `opfarm import`, with the merged matrix and one for each device.

`--case` and `--on` narrow only the matrices. The data is always the whole of each run.
"""

import io
import re
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.reports.formats import Format
from opfarm_results.store import bundle
from opfarm_results.wording.options import Options

_INSIDE = (Format.HTML, Format.TABLE, Format.CSV_MATRIX)


def render(matrix: Matrix, options: Options) -> bytes:
    # The pages' commands would name this machine's folders to a stranger.
    runs = tuple(run.without_folder() for run in matrix.runs)
    matrix = replace(matrix, runs=runs, profile=replace(matrix.profile, path=""))
    matrices = {"matrix": matrix}
    for number, device in enumerate(matrix.by_device(), 1):
        slug = re.sub(r"[^a-z0-9]+", "-", device.name.lower())[:60].strip("-")
        matrices[f"devices/{number:02}-{slug}"] = device.matrix
    out = io.BytesIO()
    with ZipFile(out, "w", ZIP_DEFLATED) as archive:
        for name, part in matrices.items():
            for format in _INSIDE:
                archive.writestr(name + format.suffix, reports.render(part, format))
        bundle.write_runs(archive, matrix.store, matrix.runs)
    return out.getvalue()
