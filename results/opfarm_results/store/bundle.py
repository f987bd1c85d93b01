"""Bundles: runs in a zip file, for a machine with no network, or a stranger's, to contribute a column.

A bundle holds cases and measurements as plain JSON, each file named by its SHA-256. Nothing derived
travels: digests, columns, counts and verdicts are all made again by the home that imports it.
The exception is an exploration's ledger, whose results are no longer there to count.
A model is private and a bundle goes to strangers, so its tensors are in it only after `add_tensors`.
"""

import hashlib
import re
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Annotated
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, StringConstraints, ValidationError

from opfarm_results.judging.profile import profile_of
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import MAX_RESULTS, Batch, Run, RunState
from opfarm_results.records.reduction import Reduction
from opfarm_results.store import Store, WholeRun
from opfarm_results.store.encoding import PackedBatch, PackedShard
from opfarm_results.text import printable
from opfarm_suites.cases import packing
from opfarm_suites.cases.shelf import CHUNK_BYTES, MAX_SENT_BYTES, MAX_TENSOR_BYTES, Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.record import Record, first_problem

FORMAT = 1
MANIFEST = "manifest.json"

MAX_FILE_BYTES = packing.MAX_UNPACKED_BYTES
MAX_MANIFEST_BYTES = 2**26
MAX_TOTAL_BYTES = 2**32

Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class BundledRun(Record):
    run: Run
    state: RunState
    stamp: datetime | None = None
    """Its place in its home's order of launch. Without one, its date places it."""
    shards: tuple[Hash, ...]
    files: tuple[Hash, ...]
    batches: tuple[Hash, ...]
    confirmations: tuple[Confirmation, ...] = ()
    tensors: tuple[Hash, ...] = ()
    """Those that its cases name, whether the bundle holds them or not."""
    ledger: Ledger | None = None
    reductions: tuple[Reduction, ...] = ()


class Manifest(Record):
    format: int
    runs: tuple[BundledRun, ...]

    @property
    def data(self) -> list[str]:
        return [hash for run in self.runs for hash in (*run.shards, *run.files, *run.batches)]

    @property
    def tensors(self) -> list[str]:
        return sorted({hash for run in self.runs for hash in run.tensors})


def write_runs(archive: ZipFile, store: Store, runs: Iterable[Run]) -> None:
    written: set[str] = set()

    def put(data: bytes) -> str:
        hash = hashlib.sha256(data).hexdigest()
        if hash not in written:
            archive.writestr(f"data/{hash}", data)
            written.add(hash)
        return hash

    states = [(run, store.summary(run.id).state) for run in store.in_launch_order(runs)]
    with store.snapshot():
        bundled = [
            BundledRun(
                run=store.latest(run).without_folder(),
                state=state,
                stamp=store.stamp(run.id),
                shards=tuple(map(put, _shards(store, run))),
                files=tuple(map(put, _files(store, run))),
                batches=tuple(put(batch.model_dump_json().encode()) for batch in store.batches(run.id)),
                confirmations=tuple(store.confirmations(run.id)),
                tensors=tuple(store.stored_tensors(run.id)),
                ledger=store.ledger(run.id),
                reductions=tuple(store.reductions(run.id)),
            )
            for run, state in states
        ]
    archive.writestr(MANIFEST, Manifest(format=FORMAT, runs=tuple(bundled)).model_dump_json())


def _shards(store: Store, run: Run) -> Iterator[bytes]:
    for index in range(len(store.shard_sizes(run.id))):
        yield packing.inflate(store.blob(store.shard_blob(run.id, index)), "cases")


def _files(store: Store, run: Run) -> Iterator[bytes]:
    for hash in sorted(_needed(run)):
        # Results can be read without the kernel that made them.
        with suppress(BadInput):
            yield store.blob(hash)


def _needed(run: Run) -> set[str]:
    return {hash for target in run.targets for hash in target.files.values()}


def tensors_of(source: IO[bytes]) -> list[str]:
    """The hashes that the runs name, in a bundle that `write_runs` has just made."""
    with ZipFile(source) as archive:
        return Manifest.model_validate_json(archive.read(MANIFEST)).tensors


def add_tensors(path: Path, shelf: Shelf, hashes: Collection[str]) -> None:
    """They are not compressed, which would take long and gain little."""
    shelf.gather(hashes)
    with ZipFile(path, "a") as archive:
        for hash in hashes:
            with archive.open(f"tensors/{hash}", "w", force_zip64=True) as member:
                member.writelines(shelf.chunks(hash))


@contextmanager
def without_tensors(source: IO[bytes], shelf: Shelf) -> Iterator[tuple[IO[bytes], list[str]]]:
    """Gives the same bundle with no tensor in it, and the hashes of those that went onto the shelf."""
    if not _holds_tensors(source):
        source.seek(0)
        yield source, []
        return
    with tempfile.TemporaryFile() as rest:
        with _reading(source) as reader, ZipFile(rest, "w", ZIP_DEFLATED) as archive:
            manifest = reader.manifest()
            archive.writestr(MANIFEST, manifest.model_dump_json())
            for hash in set(manifest.data):
                archive.writestr(f"data/{hash}", reader.data(hash))
            taken = reader.take_tensors(manifest.tensors, shelf)
        rest.seek(0)
        yield rest, taken


def _holds_tensors(source: IO[bytes]) -> bool:
    with suppress(BadInput), _reading(source) as reader:  # The import will say what is wrong with it.
        return bool(reader.held(reader.manifest().tensors))
    return False


def import_bundle(store: Store, source: Path | IO[bytes], sender: str = "") -> list[Run]:
    """Add all of a bundle's runs to a store, or none. Importing it again changes nothing."""
    try:
        with _reading(source) as reader:
            runs = [reader.whole(bundled) for bundled in reader.manifest().runs]
            reader.take_tensors({hash for whole in runs for hash in whole.stored}, store.uploads(sender))
        store.absorb(runs, sender)
    except BadInput as error:
        name = source if isinstance(source, Path) else "the bundle"
        raise BadInput(printable(f"cannot import {name}: {error}")) from error
    return [whole.run for whole in runs]


@contextmanager
def _reading(source: Path | IO[bytes]) -> Iterator["_Reader"]:
    try:
        with ZipFile(source) as archive:
            yield _Reader(archive)
    except ValidationError as error:
        raise BadInput(f"its data is not valid: {first_problem(error)}") from error
    except OSError as error:
        raise BadInput(f"{error.strerror or error}.") from error
    except (BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, zlib.error) as error:
        raise BadInput(f"it is damaged, or not a zip file ({error}).") from error


class _Reader:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._folder = ""

    def manifest(self) -> Manifest:
        # A bundle that was unpacked and zipped again has a folder around it.
        found = [name for name in self._archive.namelist() if name.rpartition("/")[2] == MANIFEST]
        if not found:
            raise BadInput(f"it has no {MANIFEST}. `opfarm report --format zip` makes a bundle.")
        self._folder = min(found, key=len).removesuffix(MANIFEST)
        text = self._member(MANIFEST, MAX_MANIFEST_BYTES)
        _check_format(text)
        manifest = Manifest.model_validate_json(text)
        if len({bundled.run.id for bundled in manifest.runs}) < len(manifest.runs):
            raise BadInput("it holds a run twice.")
        sizes = (self._info(f"data/{hash}", MAX_FILE_BYTES).file_size for hash in manifest.data)
        if sum(sizes) > MAX_TOTAL_BYTES:
            raise BadInput(f"its data is over the limit of {MAX_TOTAL_BYTES >> 20:,} MiB.")
        return manifest

    def whole(self, bundled: BundledRun) -> WholeRun:
        run = bundled.run.without_folder()
        stamp = bundled.stamp or run.created
        _check_run(run, stamp)
        if not _needed(run).issuperset(bundled.files):
            raise BadInput(f"run {run.id!r} carries a file that none of its targets needs.")
        shards = [PackedShard.of(packing.from_json(self.data(hash))) for hash in bundled.shards]
        if sum(shard.size for shard in shards) * len(run.targets) > MAX_RESULTS:
            raise BadInput(f"run {run.id!r} is over the limit of {MAX_RESULTS:,} results.")
        batches = [PackedBatch.of(Batch.model_validate_json(self.data(hash))) for hash in bundled.batches]
        if any(batch.run != run.id for batch in batches):
            raise BadInput(f"run {run.id!r} carries another run's results.")
        files = [self.data(hash) for hash in bundled.files]
        return WholeRun(
            run,
            bundled.state,
            stamp,
            shards,
            files,
            batches,
            bundled.confirmations,
            bundled.ledger,
            bundled.reductions,
        )

    def held(self, tensors: Iterable[str]) -> list[str]:
        names = set(self._archive.namelist())
        return [hash for hash in tensors if f"{self._folder}tensors/{hash}" in names]

    def take_tensors(self, hashes: Iterable[str], shelf: Shelf) -> list[str]:
        """Puts on the shelf those of these that the bundle holds, and returns them."""
        infos = {hash: self._info(f"tensors/{hash}", MAX_TENSOR_BYTES) for hash in self.held(hashes)}
        if sum(info.file_size for info in infos.values()) > MAX_SENT_BYTES:
            raise BadInput(f"its tensors are over the limit of {MAX_SENT_BYTES >> 30} GiB.")
        for hash, info in infos.items():
            with self._archive.open(info) as member:
                shelf.take(hash, iter(partial(member.read, CHUNK_BYTES), b""))
        return list(infos)

    def data(self, hash: str) -> bytes:
        data = self._member(f"data/{hash}", MAX_FILE_BYTES)
        if hashlib.sha256(data).hexdigest() != hash:
            raise BadInput(f"data/{hash} does not match its hash.")
        return data

    def _member(self, name: str, limit: int) -> bytes:
        info = self._info(name, limit)
        with self._archive.open(info) as member:
            # Without a count, zipfile inflates all that there is before it looks at the stated size.
            return member.read(info.file_size)

    def _info(self, name: str, limit: int) -> ZipInfo:
        try:
            info = self._archive.getinfo(self._folder + name)
        except KeyError:
            raise BadInput(f"it lacks {name}.") from None
        if info.file_size > limit:
            raise BadInput(f"{name} is over the limit of {limit >> 20} MiB.")
        # zipfile bounds the output of no other method.
        if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or info.flag_bits & 1:
            raise BadInput(f"{name} is encrypted, or compressed by a method other than deflate.")
        return info


class _Versioned(BaseModel):
    format: int


def _check_format(manifest: bytes) -> None:
    format = _Versioned.model_validate_json(manifest).format
    if format > FORMAT:
        raise BadInput(f"it has format {format}, and this opfarm reads format {FORMAT}. Upgrade opfarm.")


def _check_run(run: Run, stamp: datetime) -> None:
    if not re.fullmatch(r"\w[\w.:+-]{0,99}", run.id, re.ASCII):
        raise BadInput(f"{run.id[:100]!r} is not a run's id.")
    if any(when.tzinfo is None or not 1970 < when.year < 3000 for when in (run.created, stamp)):
        raise BadInput(f"run {run.id!r} has a date without a time zone, or out of range.")
    profile_of(run)
