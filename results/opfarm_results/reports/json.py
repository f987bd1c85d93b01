"""The JSON report: strict, with one result on each line."""

import io
from collections.abc import Iterator, Mapping, Sequence

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.matrix.models import by_column, models_of
from opfarm_results.records import spelling
from opfarm_results.records.confirmation import Confirmation, Nature
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.measurement import Element, Likeness, Scalar, Tally
from opfarm_results.records.records import Run, RunState, Status, Target, pools_of
from opfarm_results.records.statuses import FAILURES
from opfarm_results.reports import schema
from opfarm_results.text import printable_json
from opfarm_results.wording import evidence, nodes, wording
from opfarm_results.wording.conformance import excused
from opfarm_results.wording.options import Options


def render(matrix: Matrix, options: Options) -> bytes:
    """Results are written a column at a time, so that a million records are never held at once."""
    out = io.BytesIO()
    out.write(printable_json(_head(matrix).model_dump_json()).removesuffix("]}").encode())
    separator = "\n"
    for index in wording.column_order(matrix, options):
        for entry in matrix.entries(index):
            out.write((separator + printable_json(record(entry, matrix.profile).model_dump_json())).encode())
            separator = ",\n"
    out.write(b"\n]}\n")
    return out.getvalue()


def _head(matrix: Matrix) -> schema.Report:
    pools = pools_of(matrix.runs)
    return schema.Report(
        format=1,
        run=schema.ReportRun(
            id="+".join(run.id for run in matrix.runs),
            state=matrix.state,
            profile=matrix.profile.name,
            absent=matrix.absent,
        ),
        runs=tuple(map(_source, matrix.runs, matrix.states, matrix.ledgers)),
        targets=tuple(_target(matrix, index, pools) for index in range(len(matrix.columns))),
        devices=tuple(
            schema.ReportDevice(
                name=device.name, targets=tuple(column.id for column in device.matrix.columns)
            )
            for device in matrix.by_device()
        ),
        models=tuple(_models(matrix)),
        results=(),
    )


def _source(run: Run, state: RunState, ledger: Ledger | None) -> schema.ReportSource:
    """It has the fields of a run that the schema names, and ignores the others."""
    spent = {"drawn": ledger.cases, "seconds_spent": round(ledger.seconds, 3)} if ledger else {}
    exploration = run.exploration and dict(run.exploration) | spent
    return schema.ReportSource.model_validate(dict(run) | {"state": state, "exploration": exploration})


def _models(matrix: Matrix) -> Iterator[schema.ReportModel]:
    for model, verdict in by_column(models_of(matrix)):
        outputs = {} if verdict.whole is None else nodes.outputs(matrix.entry(verdict.column, verdict.whole))
        yield schema.ReportModel(
            model=model.name,
            precision=model.precision,
            target=matrix.columns[verdict.column].id,
            status=verdict.status,
            culprits=tuple(place.node or "" for place in verdict.culprits),
            outputs={name: _output(likeness) for name, likeness in outputs.items()},
            whole=verdict.whole_status,
            nodes={status: verdict.nodes[status] for status in Status},
        )


def _output(likeness: Likeness) -> schema.ReportOutput:
    cosine = None if likeness.cosine is None else spelling.strict(likeness.cosine)
    return schema.ReportOutput(max_abs_error=spelling.strict(likeness.max_abs_error), cosine=cosine)


def _target(matrix: Matrix, index: int, pools: Mapping[str, Sequence[Target]]) -> schema.ReportTarget:
    column, score, wgsl = matrix.columns[index], matrix.scores[index], excused(matrix, index)
    target = column.target
    return schema.ReportTarget(
        id=column.id,
        target=target.id,
        label=column.label,
        worker=target.worker,
        members=tuple(member.worker for member in pools.get(target.id, ())),
        backend=target.backend,
        spec=target.spec,
        device=target.device_name or target.device,
        dimensions=target.dimensions,
        traits=matrix.traits[index],
        counts={status: score[status] for status in Status},
        counted={status: matrix.counted[index][status] for status in Status} if any(matrix.ledgers) else None,
        wgsl=schema.ReportWgsl(within=wgsl.within, unpromised=wgsl.unpromised) if wgsl else None,
    )


def record(entry: Entry, profile: Profile) -> schema.ReportResult:
    case, result, measurement, coverage = entry.case, entry.result, entry.measurement, entry.coverage
    failure = evidence.witness(entry, profile)
    worst = (measurement.worst or failure) if measurement else None
    max_abs = measurement.max_abs if measurement else None
    tallies = measurement.deviations if measurement else {}
    kernel_time = result.kernel_time if result else None
    return schema.ReportResult(
        case=case.id,
        target=entry.column.id,
        node=case.place.node if case.place else None,
        operator=case.operator,
        row=case.row,
        dtype=case.dtype,
        ordinary=case.ordinary,
        extension=case.is_extension,
        status=entry.status,
        findings=entry.findings,
        max_ulp=measurement.max_ulp if measurement else None,
        worst=_element(worst) if worst else None,
        failure=_element(failure) if failure else None,
        budget=evidence.budget_of(entry, profile) if entry.status is Status.FAIL else None,
        confirmation=_confirmation(entry.confirmation) if entry.status in FAILURES else None,
        max_abs=None if max_abs is None else spelling.strict(max_abs),
        elements=measurement.elements if measurement else None,
        histogram=measurement.histogram if measurement else (),
        binades=(measurement.binades or None) if measurement else None,
        deviations={name: _deviation(tally) for name, tally in tallies.items()} if measurement else None,
        output_hash=measurement.output_hash if measurement else None,
        computed_as=result.computed_as if result else None,
        detail=evidence.detail(entry, profile),
        seconds=spelling.strict(round(result.seconds, 6)) if result else None,
        kernel_seconds=kernel_time.seconds if kernel_time else None,
        kernel_clock=kernel_time.clock if kernel_time else None,
        run=entry.run.id if entry.run else None,
        member=entry.member.worker if entry.member else None,
        pieces=schema.ReportPieces(measured=coverage.measured, total=coverage.pieces) if coverage else None,
    )


def _deviation(tally: Tally) -> schema.ReportDeviation:
    return schema.ReportDeviation(count=tally.count, worst=_element(tally.worst))


def _confirmation(found: Confirmation | None) -> schema.ReportConfirmation:
    if found is None:
        return schema.ReportConfirmation(nature="unconfirmed")
    rate = round(found.rate, 3) if found.nature is Nature.FLAKY else None
    return schema.ReportConfirmation(
        nature=found.nature,
        failed=found.failed,
        tries=found.tries,
        rate=rate,
        peer=found.peer,
        peer_passed=found.peer_passed if found.peer else None,
    )


def _element(element: Element) -> schema.ReportElement:
    return schema.ReportElement(
        output=element.output,
        index=element.index,
        inputs=tuple(map(_number, element.inputs)),
        expected=_number(element.expected),
        actual=_number(element.actual),
        expected_bits=spelling.hex_bits(element.expected),
        actual_bits=spelling.hex_bits(element.actual),
        ulp=element.ulp,
    )


def _number(scalar: Scalar) -> spelling.Number:
    return spelling.strict(spelling.number(scalar))
