"""Folds the pieces of an exhaustive case into one case with one result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress

import numpy as np
import xxhash

from opfarm_results.matrix.merging import MergedCases, plain_id, suffixed
from opfarm_results.measuring.merge import merge, numbered
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Outcome, Result, Status
from opfarm_results.records.statuses import MEASURED, PRECEDENCE, STATUSES, among
from opfarm_suites.tensor import Array

_RANKS = np.array([PRECEDENCE.index(status) for status in STATUSES])


@dataclass(frozen=True, slots=True)
class Coverage:
    measured: int
    pieces: int
    leading: str
    """The id of the piece that speaks for the whole, which shows a failure again in a second or so."""
    inconclusive: int
    """How many of the measured pieces are inconclusive."""

    def __str__(self) -> str:
        """Says how many pieces were measured, unless all were."""
        lacking = self.measured < self.pieces
        return f"only {self.measured:,} of its {self.pieces:,} pieces were measured." if lacking else ""


@dataclass(frozen=True, eq=False)
class Pieces:
    """What one exhaustive case of a matrix was folded from."""

    ids: tuple[str, ...]
    grid: Array
    """The matrix's columns by these pieces."""

    def on(self, columns: Sequence[int]) -> "Pieces":
        return replace(self, grid=self.grid[list(columns)])

    def measured_shares(self) -> Array:
        """The share of the pieces that each column measured."""
        shares: Array = among(self.grid["status"], MEASURED).mean(axis=1)
        return shares

    def coverage(self, column: int) -> Coverage:
        spots = self.grid[column]
        measured = int(among(spots["status"], MEASURED).sum())
        lead = self.ids[int(leading(spots["status"], spots["max_ulp"]))]
        inconclusive = int(among(spots["status"], (Status.INCONCLUSIVE,)).sum())
        return Coverage(measured, len(self.ids), lead, inconclusive)


def fold(
    merged: MergedCases, grid: Array, wanted: Array
) -> tuple[tuple[CaseInfo, ...], Array, dict[str, Pieces]]:
    """The wanted cases and their grid, with each exhaustive case where its first piece was; and the pieces.

    `grid` is overwritten. Pieces fold only within one version of the numerics, as all results merge.
    """
    found = [
        (whole, numerics, places)
        for numerics in np.unique(merged.numerics).tolist()
        for whole, places in wholes(
            merged.cases, np.flatnonzero(wanted & (merged.numerics == numerics)).tolist()
        ).items()
    ]
    uses = Counter(whole for whole, _, _ in found)
    cases, kept, pieces = list(merged.cases), wanted.copy(), {}
    for whole, numerics, places in found:
        parts, spots = [cases[place] for place in places], grid[:, places]
        case = _whole_case(whole, parts)
        if uses[whole] > 1:
            case = suffixed(case, numerics)
        pieces[case.id] = Pieces(tuple(map(plain_id, parts)), spots)
        cases[places[0]], grid[:, places[0]], kept[places[1:]] = case, _whole_spots(spots), False
    return tuple(compress(cases, kept)), grid if kept.all() else grid[:, kept], pieces


def wholes(cases: Sequence[CaseInfo], within: Iterable[int] | None = None) -> dict[str, list[int]]:
    """The places of the pieces of each case that has them all. Fewer must not pass for every input."""
    groups: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for place in range(len(cases)) if within is None else within:
        if piece := cases[place].piece:
            groups[piece.of, piece.count].append(place)
    return {
        whole: places
        for (whole, count), places in groups.items()
        if len(places) == len({cases[place].digest for place in places}) == count
    }


def _whole_case(whole: str, pieces: Sequence[CaseInfo]) -> CaseInfo:
    digest = xxhash.xxh3_128_hexdigest("".join(sorted(piece.digest for piece in pieces)).encode())
    return replace(pieces[0], id=whole, digest=digest, size=sum(piece.size for piece in pieces), piece=None)


def leading(status: Array, max_ulp: Array) -> Array:
    """Along the last axis, the piece that speaks for the whole: the worst status, then the worst error."""
    order: Array = np.lexsort((~max_ulp, _RANKS[status]))
    return order[..., 0]


def _whole_spots(spots: Array) -> Array:
    """From a grid of columns by pieces, one spot for each column. It points to the leading piece."""
    whole: Array = spots[np.arange(len(spots)), leading(spots["status"], spots["max_ulp"])]
    own_findings = whole["findings"].copy()  # such as that a crash is flaky
    whole["findings"] = np.bitwise_or.reduce(spots["findings"], axis=1)
    whole["faults"] = np.bitwise_or.reduce(spots["faults"], axis=1)
    whole["output_hash"] = spots["output_hash"].sum(axis=1, dtype=np.uint32)
    for field in ("has_ulp", "max_ulp", "max_abs", "integer_error", "planned", "held"):
        whole[field] = spots[field].max(axis=1)
    whole["wgsl"] = spots["wgsl"].min(axis=1)
    # The greatest error of some pieces is no figure for all, unless it is enough to fail.
    unmeasured = ~among(whole["status"], MEASURED)
    for field in ("faults", "has_ulp", "max_ulp", "max_abs", "integer_error"):
        whole[field][unmeasured] = 0
    whole["findings"][unmeasured] = own_findings[unmeasured]
    return whole


def whole_result(lead: Result, pieces: Sequence[Result | None]) -> Result:
    """Merges the pieces' results into one, in which an element's index is its input's bits."""
    if lead.outcome is not Outcome.MEASURED:
        return lead
    measurements = [piece.measurement for piece in pieces if piece and piece.measurement]
    changes = {
        "measurement": numbered(reduce(merge, measurements), 0),
        "seconds": round(sum(piece.seconds for piece in pieces if piece), 6),
        "previous": None,
    }
    return lead.model_copy(update=changes)
