"""Carries batches to the coordinator, and keeps each until the coordinator has committed it."""

import contextlib
import logging
import threading
from pathlib import Path

from pydantic import ValidationError

from opfarm_results.records.records import Batch, Outcome, Result
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.protocol.messages import Ticket
from opfarm_worker.protocol.uplink import Dismissed, Refused, Unreachable, Uplink

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


def ticket_of(batch: Batch) -> Ticket:
    return Ticket(id=batch.id, run=batch.run, target=batch.target, shard=batch.shard)


class Spool:
    """With a `folder`, batches also outlive the process."""

    def __init__(self, uplink: Uplink, folder: Path | None) -> None:
        self._uplink = uplink
        self._folder = folder
        self._changed = threading.Condition()
        self._batches = {batch.id: batch for batch in self._read_folder()}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._carry, name="spool", daemon=True)
        self._thread.start()

    def held(self) -> list[Ticket]:
        with self._changed:
            return [ticket_of(batch) for batch in self._batches.values()]

    def take(self, batch: Batch) -> None:
        if self._folder:
            try:
                write_private(
                    self._folder / f"{batch.id}.json", batch.model_dump_json(exclude_defaults=True).encode()
                )
            except OSError as error:
                # Memory will do: if this process dies too, the lease lapses and the job runs again.
                log.warning("cannot spool results; keeping them in memory", extra={"cause": str(error)})
        with self._changed:
            self._batches[batch.id] = batch
            self._changed.notify_all()

    def stop(self, patience: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._batches, patience)
            self._stopped.set()
            self._changed.notify_all()
        self._thread.join(1)

    def _carry(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._batches or self._stopped.is_set())
                if self._stopped.is_set():
                    return
                batch = next(iter(self._batches.values()))
            delivered = self._deliver(batch)
            with self._changed:
                del self._batches[batch.id]
                if not delivered:
                    self._batches[batch.id] = batch  # to the back, so that it holds up no other
                self._changed.notify_all()
            if not delivered:
                self._stopped.wait(_RETRY_SECONDS)

    def _deliver(self, batch: Batch) -> bool:
        try:
            self._offer(batch)
        except (Unreachable, Dismissed):
            return False
        except Refused:
            pass  # its run is gone, or is another worker's
        if self._folder:
            with contextlib.suppress(OSError):
                (self._folder / f"{batch.id}.json").unlink()
        return True

    def _offer(self, batch: Batch) -> None:
        try:
            self._uplink.deliver(batch)
        except Dismissed:
            raise
        except Refused as error:
            log.warning("the coordinator refused results", extra={"job": batch.id, "cause": str(error)})
            # With no result at all, the job would be run and refused for ever.
            detail = f"the coordinator refused this job's results: {str(error)[:500]}"
            errors = tuple(Result(case=r.case, outcome=Outcome.ERROR, detail=detail) for r in batch.results)
            self._uplink.deliver(batch.model_copy(update={"results": errors}))

    def _read_folder(self) -> list[Batch]:
        batches = []
        for path in sorted(self._folder.glob("*.json")) if self._folder else ():
            try:
                batches.append(Batch.model_validate_json(path.read_bytes()))
            except (OSError, ValidationError):
                log.warning("cannot read spooled results; the job will run again", extra={"file": str(path)})
        return batches
