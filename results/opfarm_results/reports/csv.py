"""CSV with a row for each result."""

from collections.abc import Iterator, Sequence

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records import spelling
from opfarm_results.records.records import Status
from opfarm_results.wording import doubts, evidence, wording
from opfarm_results.wording.escaping import as_csv, inert
from opfarm_results.wording.options import Options

_HEADER = (
    *("case", "operator", "row", "dtype", "ordinary", "target", "worker", "backend", "spec", "device"),
    *("status", "findings", "max_ulp", "max_abs", "index", "inputs", "expected", "actual", "detail"),
    *("computed_as", "node", "extension"),
)


def render(matrix: Matrix, options: Options) -> bytes:
    return as_csv(_rows(matrix, options))


def _rows(matrix: Matrix, options: Options) -> Iterator[Sequence[object]]:
    yield _HEADER
    for index in wording.column_order(matrix, options):
        column = matrix.columns[index]
        target = column.target
        names = column.id, target.worker, target.backend, target.spec, target.device_name or target.device
        id, worker, *backend = map(inert, names)
        for entry in matrix.entries(index):
            case = entry.case
            what = *map(inert, (case.id, case.operator, case.row)), case.dtype, str(case.ordinary).lower()
            where = id, inert(entry.member.worker) if entry.member else worker, *backend
            verdict = entry.status, " ".join(entry.findings)
            mode = inert(entry.result.computed_as or "") if entry.result else None
            node = inert(case.place.node or "") if case.place else None
            yield (
                *what,
                *where,
                *verdict,
                *_figures(entry, matrix.profile),
                mode,
                node,
                str(case.is_extension).lower(),
            )
    for name in matrix.absent:
        absent = {"worker": inert(name), "status": Status.MISSING, "detail": f"absent: {doubts.ABSENT}"}
        yield [absent.get(field) for field in _HEADER]


def _figures(entry: Entry, profile: Profile) -> tuple[object, ...]:
    result = entry.result
    if result is None or result.measurement is None:
        return *[None] * 6, inert(result.detail) if result else None
    measurement = result.measurement
    shown: Sequence[str | None] = [None] * 4
    if element := measurement.worst or evidence.witness(entry, profile):
        index, inputs = " ".join(map(str, element.index)), " ".join(map(spelling.show, element.inputs))
        shown = f"[{index}]", f"[{inputs}]", spelling.show(element.expected), spelling.show(element.actual)
    max_abs = None if measurement.max_abs is None else spelling.strict(measurement.max_abs)
    words = evidence.detail(entry, profile), str(entry.coverage or ""), doubts.rules(entry.run)
    detail = " ".join(filter(None, words))
    return measurement.max_ulp, max_abs, *shown, inert(detail)
