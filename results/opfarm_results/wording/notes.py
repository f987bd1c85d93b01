"""What did not fail and should be known, in words: errors, missing results, tolerated differences."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from opfarm_results.judging.selectors import facts_of
from opfarm_results.judging.verdict import FINDING_BITS
from opfarm_results.matrix.cells import Score
from opfarm_results.matrix.columns import named
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import float16
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Finding, Status
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording.conformance import within_wgsl
from opfarm_results.wording.doubts import absence, doubts
from opfarm_results.wording.evidence import case_name, explain
from opfarm_results.wording.exploration import explored
from opfarm_results.wording.kernel_times import kernel_times
from opfarm_results.wording.wording import fraction
from opfarm_suites.reference.expected import Allowance
from opfarm_suites.tensor import Array

_TOLERATED = {
    Finding.FLUSHED_SUBNORMAL: "flush subnormals to zero",
    Finding.SIGNED_ZERO: "differ in the sign of a zero",
}
_OUTSIDE_MAX_ULP = sum(
    FINDING_BITS[finding]
    for finding in (Finding.NON_FINITE, Finding.FLUSHED_SUBNORMAL, Finding.UNSPECIFIED, Finding.WRONG_SHAPE)
)
_LEFT_OUT = "outputs that are flushed, non-finite, unspecified or misshapen"


def notes(matrix: Matrix) -> Iterator[str]:
    for some in (
        explored,
        doubts,
        kernel_times,
        _webnn_alone,
        within_wgsl,
        _errors,
        _missing,
        _other_modes,
        _builds,
        _tolerated,
        _exhaustive,
        _idle_rules,
        _confirmed,
        _unlike_members,
    ):
        yield from some(matrix)


def gaps(matrix: Matrix) -> Iterator[str]:
    """Those of the notes that tell of results which are lacking, or mean less than they seem to."""
    for some in (absence, _errors, _missing, doubts):
        yield from some(matrix)


def _counted(matrix: Matrix, words: str, where: Array) -> Iterator[str]:
    """Yields a note on the results that `where` marks, if there are any. It is columns by cases."""
    if (columns := np.nonzero(where)[0]).size:
        yield f"{words}: {plural(columns.size, 'result')} on {named(matrix.columns, columns)}."


def _webnn_alone(matrix: Matrix) -> Iterator[str]:
    """A target's count takes in what WebNN lacks, so this gives it without that."""
    matrix = matrix.without_models
    if not (apart := sum(case.is_extension for case in matrix.cases)):
        return
    if matrix.profile.base.allowance is Allowance.WEBNN:
        yield (
            f"WPT has no budget for the operators and types that WebNN lacks, "
            f"so their {plural(apart, 'case')} got the default allowance."
        )
    if tables := [table.scores for table in matrix.tables if not table.extensions]:
        totals = (fraction(sum(scores, Score())) for scores in zip(*tables, strict=True))
        counts = [f"{total} on {column.label}" for total, column in zip(totals, matrix.columns, strict=True)]
        yield f"Passed on WebNN's operators and types alone: {listed(counts, 8)}."


def _errors(matrix: Matrix) -> Iterator[str]:
    columns, cases = np.nonzero(among(matrix.grid["status"], (Status.ERROR,)))
    if columns.size:
        entry = matrix.entry(int(columns[0]), int(cases[0]))
        yield (
            f"{plural(columns.size, 'result')} on {named(matrix.columns, columns)} ended in an error of "
            f"opfarm or the machine. The first is {case_name(entry)}: {explain(entry, matrix.profile)}"
        )


def _missing(matrix: Matrix) -> Iterator[str]:
    missing, planned = among(matrix.grid["status"], (Status.MISSING,)), matrix.grid["planned"]
    yield from _counted(matrix, "Not run", missing & planned)
    yield from _counted(matrix, "In none of the merged runs", missing & ~planned & matrix.grid["held"])


def _other_modes(matrix: Matrix) -> Iterator[str]:
    for code, mode in enumerate(float16.MODES[1:], 1):
        words = f"Computed as float16={mode}, which is not the column's mode"
        yield from _counted(matrix, words, matrix.other_mode == code)


def _builds(matrix: Matrix) -> Iterator[str]:
    """Names ort-web's default build, which no heading does, since its builds have different kernels."""
    ort_web = [(index, c.target) for index, c in enumerate(matrix.columns) if c.target.backend == "ort-web"]
    if usual := [index for index, target in ort_web if target.dimensions.get("build") == "default"]:
        yield (
            "Loaded the package's default build, ort.min.mjs, whose WebGPU kernels are JSEP's: "
            f"{named(matrix.columns, np.array(usual))}. The option build=webgpu or build=wasm loads another."
        )


def _tolerated(matrix: Matrix) -> Iterator[str]:
    matrix = matrix.without_models
    passed = among(matrix.grid["status"], (Status.PASS,))
    for finding, words in _TOLERATED.items():
        found = matrix.grid["findings"] & FINDING_BITS[finding] != 0
        yield from _counted(matrix, f"Passed, though they {words}", passed & found)


def _exhaustive(matrix: Matrix) -> Iterator[str]:
    """Says whether a figure is the true maximum, or only a lower bound."""
    if names := list(dict.fromkeys(printable(case.piece.of) for case in matrix.cases if case.piece)):
        yield f"Only some pieces of {listed(names, 3)} are here, so other inputs may be worse."
    if not matrix.pieces:
        return
    whole, apart = matrix.measured_shares() == 1, matrix.grid["findings"] & _OUTSIDE_MAX_ULP != 0
    yield from _counted(
        matrix, "Measured on every input, so that max ULP is the true maximum", whole & ~apart
    )
    yield from _counted(matrix, f"Run on every input, but max ULP leaves out {_LEFT_OUT}", whole & apart)
    yield from _counted(matrix, "Exhaustive, but so far measured only in part", matrix.measured_in_part())


def _idle_rules(matrix: Matrix) -> Iterator[str]:
    """Names the profile's rules that match nothing, since a slip in one would drop a limit unseen."""
    targets = [facts_of(column.target) for column in matrix.columns]
    rows = {case.row for case in matrix.cases}
    # Rule 0 holds the file's top-level settings.
    idle = [
        f"rule {number}"
        for number, rule in enumerate(matrix.profile.rules[1:], 1)
        if not (any(map(rule.covers_target, targets)) and any(map(rule.covers_row, rows)))
    ]
    if idle:
        name = shorten(printable(matrix.profile.name), 120)
        yield f"No target or row here matches {listed(idle, 8)} of {name}."


def _confirmed(matrix: Matrix) -> Iterator[str]:
    """How the failures fared when they were run again."""
    columns, cases = np.nonzero(among(matrix.grid["status"], FAILURES))
    asked = np.array([run.confirm for run in matrix.runs])[matrix.grid["run"][columns, cases]]
    if not asked.any():
        return
    natures = Counter(each.nature for each in matrix.confirmed)
    counts = [f"{natures[nature]:,} {nature}" for nature in Nature if natures[nature]]
    if rest := columns.size - natures.total():
        rejudged = any(run.profile != matrix.profile.name for run in matrix.runs)
        why = "the run had another profile" if rejudged else "the target was away"
        counts.append(f"{rest:,} not confirmed (past the bound, or {why})")
    yield f"Of {plural(columns.size, 'failure')}, when run again: {listed(counts, 4)}."


def _unlike_members(matrix: Matrix) -> Iterator[str]:
    if count := sum(each.peer_passed for each in matrix.confirmed):
        yield (
            f"A pool's members are not alike: {plural(count, 'steady failure')} of one passed on another. "
            "Run without --pool for a column each."
        )
