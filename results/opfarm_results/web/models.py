"""What a page needs to draw error along a model's graph. `scripts/models.js` reads it. No tensor is in it."""

import math
from collections import defaultdict
from collections.abc import Iterator

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.matrix.models import JudgedModel, Verdict, by_column, models_of
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, STATUSES
from opfarm_results.text import printable, shorten
from opfarm_results.web.limits import FAILURES_KEPT, MESSAGE_LENGTH
from opfarm_results.wording import commands, culprits, evidence, models, nodes
from opfarm_results.wording.unjudged import unjudged
from opfarm_suites.record import Record

VERDICTS_SHOWN = 2000
"""Past this many pairs of a model and a target, the models that fare best are only counted."""
DETAILS_KEPT = 5000
"""How many results that do not fail have their values in the page. The verdicts divide that among them."""


class NodeDetails(Record):
    facts: list[tuple[str, str]]
    message: str
    command: str
    command_title: str


class PageVerdict(Record):
    """Cases are given by their positions in `PageModel.cases`."""

    target: int
    line: models.Line
    remarks: list[culprits.Remark]
    command: str
    statuses: dict[Status, list[int]]
    shares: list[float | None]
    """For each case, its share of the allowed error. It is infinite for a failure that has no such figure."""
    culprits: list[int]
    details: dict[int, NodeDetails]


class PageModel(Record):
    title: str
    cases: list[tuple[str, str, str]]
    """Each is an id, a name and a call. The nodes come first, in the graph's order, and then the whole."""
    nodes: int
    verdicts: list[PageVerdict]
    """The worst is first."""
    notes: list[str]


class PageModels(Record):
    header: tuple[str, ...] = models.HEADER
    legend: str = models.LEGEND
    census: list[str]
    shown: list[PageModel]
    """The worst is first."""


def page_models(matrix: Matrix) -> PageModels:
    judged = models_of(matrix)
    shown = sorted(judged, key=lambda model: model.worst.rank)[
        : max(1, VERDICTS_SHOWN // len(matrix.columns))
    ]
    pairs, verdicts = by_column(shown), defaultdict(list)
    for model, verdict in pairs:
        verdicts[id(model)].append(_verdict(matrix, model, verdict, len(pairs)))
    census = list(models.census(matrix, judged))
    if len(shown) < len(judged):
        census.append(f"The {len(shown):,} worst models are below. The JSON report has all {len(judged):,}.")
    return PageModels(census=census, shown=[_model(matrix, model, verdicts[id(model)]) for model in shown])


def _model(matrix: Matrix, model: JudgedModel, verdicts: list[PageVerdict]) -> PageModel:
    infos = [matrix.cases[case] for case in model.cases]
    ranks = {verdict.column: verdict.rank for verdict in model.verdicts}
    return PageModel(
        title=models.title(model),
        cases=[(printable(c.id), nodes.name(c.place), nodes.call(c.place)) for c in infos if c.place],
        nodes=len(model.nodes),
        verdicts=sorted(verdicts, key=lambda verdict: ranks[verdict.target]),
        notes=list(unjudged(matrix, model)),
    )


def _verdict(matrix: Matrix, model: JudgedModel, verdict: Verdict, among: int) -> PageVerdict:
    """`among` is how many verdicts share the room for details."""
    cases, statuses, shares = model.cases, defaultdict(list), []
    spots = matrix.grid[verdict.column, list(cases)]
    planned = spots["planned"].tolist()
    for position, (code, share) in enumerate(spots[["status", "share"]].tolist()):
        shares.append(_share(STATUSES[code], share))
        if planned[position]:
            statuses[STATUSES[code]].append(position)
    blamed = {(place.number, place.node) for place in verdict.culprits}
    places = (matrix.cases[case].place for case in model.nodes)
    guilty = [at for at, p in enumerate(places) if p and (p.number, p.node) in blamed and planned[at]]
    others = (each for status, some in statuses.items() if status is not Status.PASS for each in some)
    most = min(len(guilty), FAILURES_KEPT // among) + max(2, DETAILS_KEPT // among)
    told = list(dict.fromkeys([*range(len(model.nodes), len(cases)), *guilty, *sorted(others)]))[:most]
    entries = matrix.entries(verdict.column, [cases[position] for position in told])
    return PageVerdict(
        target=verdict.column,
        line=models.line(matrix, model, [verdict]),
        remarks=list(culprits.remarks(matrix, model, verdict)),
        command=culprits.next_command(matrix, verdict),
        statuses=statuses,
        shares=shares,
        culprits=guilty,
        details={at: _details(entry, matrix.profile) for at, entry in zip(told, entries, strict=True)},
    )


def _share(status: Status, share: float) -> float | None:
    """The share is put on the side of 1 that its status is on: a NaN fails, whatever the rest uses."""
    if status is Status.PASS:
        return float(f"{min(share, 1):.3g}") if share > 0 else 0
    if status in FAILURES:
        return float(f"{share:.3g}") if share > 1 else math.inf
    return None


def _details(entry: Entry, profile: Profile) -> NodeDetails:
    title, command = "", ""
    if entry.status in FAILURES and culprits.is_of_device(entry):
        title, command = "Make a repro", commands.shrinking(entry)
    elif entry.status in FAILURES:
        title, command = "Reproduce", commands.reproduce(entry, profile)
    message = entry.result.detail if entry.result and not entry.measurement else ""
    return NodeDetails(
        facts=list(_facts(entry, profile)),
        message=shorten(printable(message, lines=True), MESSAGE_LENGTH),
        command=command,
        command_title=title,
    )


def _facts(entry: Entry, profile: Profile) -> Iterator[tuple[str, str]]:
    if entry.status is Status.FAIL:
        yield "Fault", f"It {nodes.does(entry)}. {nodes.wrong(entry, profile)}"
    elif caveats := evidence.caveats(entry, profile):
        yield "Why" if entry.status is Status.INCONCLUSIVE else "Note", caveats
    worst_first = sorted(nodes.outputs(entry).items(), key=lambda output: -output[1].max_abs_error)
    for name, likeness in worst_first[:50]:
        error, cosine = nodes.errors([likeness])
        yield "Output", f"{shorten(printable(name), 120)}: max error {error}, cosine {cosine}"
    if entry.member:
        yield "Worker", printable(entry.member.worker)
    if entry.confirmation:
        yield "Run again", printable(str(entry.confirmation))
