"""Shows a run by its causes, and gates it on the new ones."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from opfarm_orchestrator.cli import against, gate, output, screen
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.triage.tracing import trace
from opfarm_results.analysis import cause_words, expectations_gate, known_causes
from opfarm_results.analysis.against import compare
from opfarm_results.analysis.causes import (
    Cause,
    Showing,
    counts_of,
    drawn_in,
    failures,
    folded,
    stored_showings,
    untraced,
)
from opfarm_results.analysis.expectations import Expectations
from opfarm_results.analysis.known_causes import Sifted, sift
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, OWED, among
from opfarm_results.text import plural, printable
from opfarm_results.wording.doubts import absence
from opfarm_results.wording.exploration import explored
from opfarm_results.wording.folding import Page
from opfarm_results.wording.notes import notes
from opfarm_results.wording.wording import title
from opfarm_suites.cases.case import Case
from opfarm_suites.files.appending import SuiteFile

LEAST_SECONDS = 120.0
_TIME_SHARE = 0.05
_IN_FULL = 10


def seconds_after(exploring: float | None) -> float:
    """How long tracing may take at the end of an exploration that was given this many seconds."""
    return max(LEAST_SECONDS, _TIME_SHARE * (exploring or 0))


def tell(
    page: Page,
    farm: Farm,
    matrix: Matrix,
    expected: Expectations | None,
    earlier: against.Baseline | None,
    *,
    seconds: float,
    limit: int = _IN_FULL,
) -> tuple[list[Cause], Exit | None]:
    """Gives the causes that are not known, and the status of the gate if there is one."""
    showings = _traced(farm, matrix, seconds)
    with against.matrix_of(page, farm, earlier, matrix) if earlier else nullcontext() as old:
        _tell_counts(page, matrix)
        if earlier:
            return _against(page, matrix, showings, old, earlier, limit)
        if expected:
            return _expect(page, matrix, showings, expected, limit)
        return _tell_causes(page, matrix, showings, untraced(matrix, showings), limit), None


def _traced(farm: Farm, matrix: Matrix, seconds: float) -> list[Showing]:
    try:
        return trace(farm, matrix, seconds, screen.progress)
    except KeyboardInterrupt:
        output.note(f"\nStopped. What was found is kept, and `opfarm causes {matrix.runs[0].id}` goes on.")
        raise


def _expect(
    page: Page, matrix: Matrix, showings: Sequence[Showing], expected: Expectations, limit: int
) -> tuple[list[Cause], Exit]:
    found, drawn = expectations_gate.gate(matrix, expected), drawn_in(matrix)
    sifted = sift(matrix, showings, known_causes.known_in_file(expected, matrix), found.news)
    causes = _tell_new(page, matrix, sifted, limit)
    gaps = [*_doubts(sifted), *known_causes.blind_spots(matrix, None)] if drawn.any() else []
    # A listed case is held to its own entry, and a drawn one to its cause.
    status = gate.tell_verdict(
        page,
        matrix,
        expected,
        replace(found, news=found.news & ~drawn),
        failed=bool((sifted.news & drawn).any()),
        gaps=gaps,
        counts=_tally(sifted) if drawn.any() else "",
    )
    return causes, status


def _against(
    page: Page,
    matrix: Matrix,
    showings: Sequence[Showing],
    old: Matrix | None,
    earlier: against.Baseline,
    limit: int,
) -> tuple[list[Cause], Exit]:
    drawn = drawn_in(matrix)
    ids = (m.cases[i].id for m in filter(None, (old, matrix)) for i in np.flatnonzero(drawn_in(m)).tolist())
    found = compare(old, matrix, frozenset(ids))
    open = among(matrix.grid["status"], FAILURES) & ~found.known
    known = known_causes.known_in_run(old, matrix) if old else {}
    sifted = sift(matrix, showings, known, open)
    causes = _tell_new(page, matrix, sifted, limit)

    gaps = [*_doubts(sifted), *known_causes.blind_spots(matrix, old)] if drawn.any() else []
    news = sifted.news & drawn
    for index, column in enumerate(matrix.columns):
        if index not in known and news[index].any():
            gaps.append(f"failing, with no earlier run to compare with: {column.label}")
            news[index] = False
    found = replace(found, gaps=(*found.gaps, *gaps))
    status = Exit.FAILED if news.any() else against.status_of(found)
    counts = _tally(sifted) if drawn.any() else against.tally(found)
    page.say(f"Against {earlier}: {gate.OUTCOMES[status]}; {counts}.")
    against.tell_details(page, matrix, found)
    if old and news.any() and (left := untraced(old, stored_showings(old))):
        page.say(
            f"  The earlier run has {plural(len(left), 'failure')} without a cause, so fewer may be new. "
            f"`opfarm causes {old.runs[0].id}` traces them."
        )
    return causes, status


def _tally(sifted: Sifted) -> str:
    return f"{plural(len(folded(sifted.new)), 'new cause')}, {len(folded(sifted.known)):,} known"


def _doubts(sifted: Sifted) -> list[str]:
    count = int(sifted.doubtful.sum())
    return (
        [f"not shrunk far enough to tell whether they are known: {plural(count, 'failure')}"] if count else []
    )


def _tell_counts(page: Page, matrix: Matrix) -> None:
    kinds = {
        "passed": (Status.PASS,),
        "failed": FAILURES,
        "inconclusive": (Status.INCONCLUSIVE,),
        "unsupported": (Status.UNSUPPORTED,),
        "missing or error": OWED,
    }
    counts = [counts_of(matrix, column) for column in range(len(matrix.columns))]
    rows = [[sum(each[status] for status in some) for some in kinds.values()] for each in counts]

    def table(shown: int) -> list[str]:
        """The targets that are not shown are summed up in the last row."""
        named = [(column.label, row) for column, row in zip(matrix.columns[:shown], rows, strict=False)]
        if rest := rows[shown:]:
            named.append((plural(len(rest), "more target"), list(map(sum, zip(*rest, strict=True)))))
        return output.table(["target", *kinds], ([name, *(f"{n:,}" for n in row)] for name, row in named))

    page.say(title(matrix), "")
    page.add(table, len(rows))
    page.say("")
    if others := int(among(matrix.grid["status"], FAILURES).sum()) - len(list(failures(matrix))):
        page.say(f"Not traced, being of models or exhaustive cases: {plural(others, 'failure')}.")
    # The notes on single results would bury the causes, unless something went wrong with the run itself.
    if sentences := [*absence(matrix), *explored(matrix)] if matrix.complete else list(notes(matrix)):
        page.tell(sentences, output.paragraph, lambda rest: [f"And {plural(len(rest), 'more note')}."])
        page.say("")


def _tell_new(page: Page, matrix: Matrix, sifted: Sifted, limit: int) -> list[Cause]:
    open = sifted.news | sifted.doubtful
    left = [spot for spot in untraced(matrix, [*sifted.new, *sifted.known]) if open[spot]]
    return _tell_causes(page, matrix, sifted.new, left, limit)


def _tell_causes(
    page: Page, matrix: Matrix, showings: Sequence[Showing], left: Sequence[tuple[int, int]], limit: int
) -> list[Cause]:
    causes, run, indent = folded(showings), matrix.runs[0].id, " " * 4

    def words(index: int) -> Iterator[str]:
        cause = causes[index]
        yield from output.paragraph(cause_words.title(matrix, cause), f"{index + 1}.".ljust(4), indent)
        if index < limit:
            for line in cause_words.listing(cause.unit):
                yield from output.paragraph(line, indent * 2, indent * 3)
            yield from output.paragraph(cause_words.evidence(cause), indent, indent)
            if cause.lead.reduction.nature:
                yield f"{indent}$ {cause_words.repro_command(matrix, cause)}"
            yield ""

    page.tell(range(len(causes)), words, lambda rest: [f"And {plural(len(rest), 'more cause')}."])
    if len(causes) > limit:
        page.say("", f"`opfarm causes {run} --limit {len(causes)}` shows them all in full.")
    if left:
        which = f"{plural(len(left), 'failure')}, of {cause_words.of_operators(matrix, left)}"
        page.say(*output.paragraph(f"Without a cause yet: {which}."))
        page.say(f"`opfarm causes {run}` goes on tracing them.")
    return causes


def add_to(path: Path, causes: Sequence[Cause]) -> None:
    """Adds each small case that failed again and that the file lacks."""
    file = SuiteFile(path)
    digests, names = {case.digest for case in file.cases}, {case.id.partition("/")[2] for case in file.cases}
    confirmed, cases, added = [cause for cause in causes if cause.lead.reduction.nature], list[Case](), 0
    for cause in confirmed:
        unit = cause.unit
        if all(case.digest in digests for case in unit):
            continue
        name = f"{'+'.join(cause.signature.operators)}/{unit[-1].dtype}/{unit[-1].digest[:8]}"
        while name in names:
            name += "+"
        primers = (f"{name}/primer-{number}" for number in range(1, len(unit)))
        named = zip(unit, (*primers, name), strict=True)
        cases += (case.but(id=id, sequence=name if len(unit) > 1 else None, sweep=None) for case, id in named)
        digests.update(case.digest for case in unit)
        names.add(name)
        added += 1
    if cases:
        output.write(file.extended(cases).encode(), path)
    there = f" It had {len(confirmed) - added:,} already." if added < len(confirmed) else ""
    output.note(printable(f"Added {plural(added, 'cause')} to {path}.{there}"))
