"""Batches and case summaries as the bytes that the store keeps."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter, ValidationError

from opfarm_results.judging.rows import COLUMNS, summarize
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.records import Batch, Outcome
from opfarm_results.records.traits import Traits
from opfarm_suites.cases import packing
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.record import first_problem
from opfarm_suites.tensor import Array

LAYOUT = zlib.crc32(repr(COLUMNS.descr).encode())
"""Stored with each batch. Columns in another layout are computed again from the details."""


@dataclass(frozen=True)
class PackedBatch:
    """A batch that is ready to store, so that the slow part is done before the write lock is taken."""

    id: str
    run: str
    target: str
    member: str | None
    shard: int
    mentioned: tuple[int, ...]
    """The least and the greatest position that its results name."""
    rows: Array
    details: bytes
    traits: Traits | None

    @classmethod
    def of(cls, batch: Batch) -> "PackedBatch":
        return cls._of(batch, pack_batch(batch))

    @classmethod
    def received(cls, details: bytes, limit: int) -> "PackedBatch":
        """Checks all of what `pack_batch` made elsewhere, and keeps those bytes. `limit` is for the JSON."""
        try:
            return cls._of(Batch.model_validate_json(packing.inflate(details, "results", limit)), details)
        except ValidationError as error:
            raise BadInput(f"the batch is not valid: {first_problem(error)}") from None

    @classmethod
    def _of(cls, batch: Batch, details: bytes) -> "PackedBatch":
        _check(batch)
        try:
            rows = summarize(batch.results)
        except (OverflowError, ValueError) as error:
            raise _unstorable(batch, error) from error
        positions = [p for result in batch.results for p in (result.case, result.previous) if p is not None]
        mentioned = (min(positions), max(positions)) if positions else ()
        where = batch.run, batch.target, batch.member, batch.shard
        return cls(batch.id, *where, mentioned, rows, details, batch.traits)

    @property
    def cases(self) -> list[int]:
        positions: list[int] = self.rows["case"].tolist()
        return positions

    def only(self, cases: set[int]) -> "PackedBatch":
        if len(cases) == len(self.rows):
            return self
        batch = unpack_batch(self.details)
        kept = tuple(result for result in batch.results if result.case in cases)
        return PackedBatch.of(batch.model_copy(update={"results": kept}))


def _check(batch: Batch) -> None:
    seen: set[int] = set()
    measured = Outcome.MEASURED
    for result in batch.results:
        if result.case in seen:
            raise BadInput(f"batch {batch.id!r} has two results for case {result.case}.")
        seen.add(result.case)
        if (result.outcome is measured) != (result.measurement is not None):
            has = "no" if result.measurement is None else "a"
            raise BadInput(
                f"batch {batch.id!r} calls case {result.case} `{result.outcome}`, with {has} measurement."
            )


def _unstorable(batch: Batch, error: Exception) -> BadInput:
    return BadInput(f"batch {batch.id!r} holds a value that cannot be stored: {error}")


def pack_batch(batch: Batch) -> bytes:
    """Gives the bytes that are sent and stored. Defaults are left out, so they may never change."""
    try:
        text = batch.model_dump_json(exclude_defaults=True).encode()
    except ValueError as error:
        raise _unstorable(batch, error) from error
    return packing.deflate(text, "results")


def unpack_batch(details: bytes) -> Batch:
    return Batch.model_validate_json(packing.inflate(details, "results"))


@dataclass(frozen=True)
class PackedShard:
    size: int
    cases: bytes
    infos: bytes
    stored: frozenset[str] = frozenset()
    """As in a `Case`, like `needed`."""
    needed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "PackedShard":
        infos, stored = pack_infos([CaseInfo.of(case) for case in cases]), stored_in(cases)
        needed = frozenset(hash for case in cases for hash in case.needed) if stored else frozenset()
        return cls(len(cases), packing.pack(cases), infos, stored, needed)


def stored_in(cases: Iterable[Case]) -> frozenset[str]:
    return frozenset(hash for case in cases for hash in case.stored)


def pack_infos(infos: list[CaseInfo]) -> bytes:
    return packing.deflate(_infos().dump_json(infos), "cases")


def unpack_infos(data: bytes) -> list[CaseInfo] | None:
    """Gives None for summaries that were stored before CaseInfo had its present fields."""
    try:
        return _infos().validate_json(packing.inflate(data, "cases"))
    except ValidationError:
        return None


@cache
def _infos() -> TypeAdapter[list[CaseInfo]]:
    return TypeAdapter(list[CaseInfo])
