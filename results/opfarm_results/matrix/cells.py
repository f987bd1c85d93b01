"""Cells: the results of one row and data type on one target, summed up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, product

import numpy as np

from opfarm_results.records import float16
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Status
from opfarm_results.records.statuses import FAILURES, PRECEDENCE, STATUSES, UNMEASURED
from opfarm_suites.tensor import Array, DType

_CODES = {status: code for code, status in enumerate(STATUSES)}
_SUM = np.dtype(
    [
        ("max_ulp", "u8"),
        ("known", "?"),
        ("counts", "u4", (2, len(STATUSES))),
        ("modes", "?", len(float16.MODES)),
    ]
)


@dataclass(frozen=True, slots=True)
class Score:
    counts: tuple[int, ...] = (0,) * len(STATUSES)
    """The number of cases with each of STATUSES."""

    @classmethod
    def of(cls, status: Array) -> "Score":
        return cls(tuple(np.bincount(status, minlength=len(STATUSES)).tolist()))

    def __getitem__(self, status: Status) -> int:
        return self.counts[_CODES[status]]

    def __add__(self, other: "Score") -> "Score":
        return Score(tuple(a + b for a, b in zip(self.counts, other.counts, strict=True)))

    @property
    def total(self) -> int:
        return sum(self.counts)

    @property
    def passed(self) -> int:
        return self[Status.PASS]

    @property
    def failed(self) -> int:
        return sum(self[status] for status in FAILURES)

    @property
    def unmeasured(self) -> int:
        return sum(self[status] for status in UNMEASURED)

    @property
    def inconclusive(self) -> int:
        return self[Status.INCONCLUSIVE]

    @property
    def verdict(self) -> Status:
        """The worst failure; else why some case is not known to be right; else a pass."""
        worst = (status for status in PRECEDENCE if self[status])
        return next(worst, Status.MISSING)


@dataclass(frozen=True, slots=True)
class Cell:
    max_ulp: int | None
    """The max ULP on ordinary inputs, or None where no such case was measured."""
    ordinary: Score
    extreme: Score
    other_modes: tuple[str, ...] = ()
    """How float16 was computed, wherever that is not as the column says."""
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Reports look a cell up by its value, for each place where it stands.
        object.__setattr__(self, "_hash", hash((self.max_ulp, self.ordinary, self.extreme, self.other_modes)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def headline(self) -> Score:
        """The cases that give the verdict: the ordinary ones, unless the row has none."""
        return self.ordinary if self.ordinary.total else self.extreme

    @property
    def score(self) -> Score:
        return self.ordinary + self.extreme


@dataclass(frozen=True)
class Table:
    dtype: DType
    rows: dict[str, tuple[Cell, ...]]
    """The rows are in alphabetical order, and each has a cell for every column."""
    scores: tuple[Score, ...]
    extensions: bool = False
    """Whether WebNN lacks its type, or the operators of its rows."""

    @property
    def title(self) -> str:
        return f"{self.dtype}, not WebNN" if self.extensions else self.dtype


def tabulate(
    cases: Sequence[CaseInfo], status: Array, held: Array, max_ulp: Array, has_ulp: Array, other_mode: Array
) -> tuple[Table, ...]:
    """Sums up the cases that each column holds, in a table for each type, and then one for its extensions.

    Arrays are columns by cases.
    """
    apart = {(case.dtype, case.row) for case in cases if case.is_extension}
    keys = sorted({(case.dtype, case.row) for case in cases}, key=_order)
    codes = {key: code for code, key in enumerate(keys)}
    row = np.array([codes[case.dtype, case.row] for case in cases], np.intp)
    ordinary = np.array([case.ordinary for case in cases], bool)
    cell = cache(_cell)  # A large matrix has few different ones.
    columns = [
        list(map(cell, _sums(len(keys), *(array[own] for array in (row, ordinary, *arrays)))))
        for own, *arrays in zip(held, status, max_ulp, has_ulp, other_mode, strict=True)
    ]
    lines = list(zip(*columns, strict=True)) if columns else [()] * len(keys)
    tables = []
    for dtype, extensions in product(DType, (False, True)):
        belongs = [of is dtype and ((of, name) in apart) == extensions for of, name in keys]
        if rows := {name: line for (_, name), line in compress(zip(keys, lines, strict=True), belongs)}:
            counted = np.array(belongs)[row]
            scores = tuple(Score.of(column[counted & own]) for column, own in zip(status, held, strict=True))
            tables.append(Table(dtype, rows, scores, extensions))
    return tuple(tables)


def _sums(
    rows: int, row: Array, ordinary: Array, status: Array, max_ulp: Array, has_ulp: Array, other_mode: Array
) -> list[bytes]:
    """For each row of one column, a `_SUM` as bytes."""
    sums = np.zeros(rows, _SUM)
    shape = (rows, 2, len(STATUSES))
    bins = np.ravel_multi_index((row, ~ordinary, status), shape)
    sums["counts"] = np.bincount(bins, minlength=np.prod(shape)).reshape(shape)
    counted, odd = ordinary & has_ulp, other_mode > 0
    np.maximum.at(maxima := np.zeros(rows, np.uint64), row[counted], max_ulp[counted])
    sums["max_ulp"] = maxima
    sums["known"][row[counted]] = True
    sums["modes"][row[odd], other_mode[odd]] = True
    packed: Array = sums.view(np.void)
    return list(packed.tolist())


def _cell(packed: bytes) -> Cell:
    max_ulp, known, counts, modes = np.frombuffer(packed, _SUM)[0].item()
    usual, extreme = (Score(tuple(each)) for each in counts.tolist())
    return Cell(max_ulp if known else None, usual, extreme, tuple(compress(float16.MODES, modes.tolist())))


def _order(key: tuple[DType, str]) -> tuple[int, str, str]:
    """Sorts rows by type and name, so that `pow 5` comes before `pow 30`."""
    dtype, row = key
    return list(DType).index(dtype), re.sub(r"\d+", lambda digits: digits[0].zfill(20), row.casefold()), row
