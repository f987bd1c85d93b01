"""One HTML file that needs no network."""

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web.details import worst_of_each_row
from opfarm_results.web.page import page
from opfarm_results.web.summary import summary
from opfarm_results.wording import wording
from opfarm_results.wording.options import Options


def render(matrix: Matrix, options: Options) -> bytes:
    head = summary(matrix, by_device=options.by_device).model_dump_json().encode()
    offline = page("offline.js", "base.css", "report.css", "cell.css", "models.css")
    return offline.html(f"opfarm: {wording.title(matrix)}", [head, *worst_of_each_row(matrix)])
