"""A worker: jobs come in through Celery, and heartbeats and results go out through its uplink."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import OpfarmError
from opfarm_suites.reference import reference
from opfarm_worker.browser import guests
from opfarm_worker.link.blobs import Blobs
from opfarm_worker.link.spool import Spool
from opfarm_worker.link.tensor_cache import TensorCache
from opfarm_worker.link.transport import BrokerAccess, Consumer
from opfarm_worker.protocol.inventory import Inventory
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS, Heartbeat, Message
from opfarm_worker.protocol.uplink import Dismissed, Refused, Unreachable, Uplink
from opfarm_worker.service.installs import Installs, Owner
from opfarm_worker.service.runner import Runner
from opfarm_worker.service.survey import installed_state

log = logging.getLogger(__name__)


class Worker:
    """`resurvey` finds the inventory anew after an install, a quarantine, or a guest's coming or going.

    `tensors` is the coordinator's own shelf in a local run, which so copies nothing.
    Without an `owner`, it runs no host code that a run brings.
    """

    def __init__(
        self,
        worker_id: str,
        uplink: Uplink,
        broker: BrokerAccess,
        inventory: Inventory,
        *,
        slots: int,
        blobs: Path,
        tensors: Shelf | TensorCache,
        spool: Path | None = None,
        resurvey: Callable[[], Inventory] | None = None,
        owner: Owner | None = None,
    ) -> None:
        reference.self_check()
        self._uplink = uplink
        self._inventory = inventory
        self._advertised: Inventory | None = None
        self._slots = slots
        self._resurvey = resurvey
        self._surveyed: tuple[object, object] = ((installed_state(), []), frozenset())
        self._surveying = False
        self._incarnation = uuid.uuid4().hex
        self._interval = HEARTBEAT_SECONDS
        self._news = threading.Event()
        self._ended = threading.Event()
        self._dismissal: OpfarmError | None = None
        self._spool = Spool(uplink, spool)
        self._blobs = Blobs(uplink, blobs, slots)
        self._installs = Installs(owner, uplink.wheel, self._installs_changed)
        self._runner = Runner(
            self._blobs, tensors, self._spool, inventory, self._installs, slots, self._news.set
        )
        self._consumer = Consumer(broker, worker_id, self._receive)
        self._heart = threading.Thread(target=self._beat_on, name="heartbeat", daemon=True)

    def start(self) -> None:
        self._consumer.start()
        self._heart.start()

    def wait(self) -> None:
        """Returns when stopped, and raises when the coordinator sends this worker away."""
        while not self._ended.wait(1):  # an endless wait would be deaf to Ctrl-C on Windows
            pass
        if self._dismissal:
            raise self._dismissal

    def end(self) -> None:
        """Makes `wait` return, from any thread."""
        self._ended.set()

    def stop(self) -> None:
        """Delivers what has been measured, hands back the rest, and leaves no process behind."""
        self._ended.set()
        self._news.set()
        self._consumer.stop()
        self._runner.stop()
        self._installs.stop()
        self._blobs.close()
        self._spool.stop(patience=0 if self._dismissal else 5)
        self._heart.join(2)
        with contextlib.suppress(Unreachable, Refused):
            self._beat(leaving=True)

    def _receive(self, payload: str) -> None:
        try:
            job = Message.model_validate_json(payload).job
        except ValidationError:
            log.warning("ignoring a message that is not a job")
            return
        if job:
            self._runner.accept(job)
            self._blobs.prefetch(job.cases)
        else:
            self._news.set()

    def _installs_changed(self) -> None:
        self._runner.review()
        self._news.set()

    def _beat_on(self) -> None:
        connected, started = True, time.monotonic()
        while not self._ended.is_set():
            self._news.clear()
            try:
                self._survey_if_changed()
                self._beat()
            except Dismissed as dismissal:
                self._dismissal = dismissal
                self._ended.set()
                return
            except (Unreachable, Refused) as error:
                if connected:
                    log.warning("lost the coordinator; trying on", extra={"cause": str(error)})
                connected = False
            else:
                if not connected:
                    log.info("reached the coordinator again")
                connected = True
            # Its own rhythm, or a roll call would leave a whole farm beating at the same instant.
            period = self._interval if connected else self._interval / 2
            self._news.wait(period - (time.monotonic() - started) % period)

    def _beat(self, leaving: bool = False) -> None:
        surveying, inventory = self._surveying, self._installs.added_to(self._inventory)
        # The runner first: a job passes from it to the spool, and must not slip between the two.
        held = {ticket.id: ticket for ticket in (*self._runner.held(), *self._spool.held())}
        beat = Heartbeat(
            incarnation=self._incarnation,
            slots=self._slots,
            held=tuple(held.values()),
            quarantined=self._runner.quarantines.listed(),
            inventory=None if inventory == self._advertised else inventory,
            surveying=surveying,
            leaving=leaving,
        )
        orders = self._uplink.heartbeat(beat)
        self._interval = orders.interval
        self._runner.cancel(orders.cancel)
        self._installs.want(orders.environments)
        self._advertised = None if orders.send_inventory else inventory
        if orders.send_inventory:
            self._news.set()

    def _survey_if_changed(self) -> None:
        """A new quarantine counts as a change, since a driver update first shows as one."""
        if not self._resurvey or self._surveying:
            return
        available = (installed_state(), guests.present())
        state = (available, frozenset(entry.target for entry in self._runner.quarantines.listed()))
        if state != self._surveyed:
            installed = state[0] != self._surveyed[0]
            self._surveyed, self._surveying = state, True
            threading.Thread(target=self._survey, args=(self._resurvey, installed), daemon=True).start()

    def _survey(self, resurvey: Callable[[], Inventory], installed: bool) -> None:
        try:
            inventory = resurvey()
            # A backend that is merely broken keeps its targets, in quarantine and with the reason.
            broken = inventory.unavailable.keys() - self._inventory.unavailable.keys()
            if installed or (inventory != self._inventory and not broken):
                self._runner.renew(inventory)
                self._inventory = inventory
                self._installs.forget()
        except (OpfarmError, OSError) as error:
            log.warning("cannot survey this machine", extra={"cause": str(error)})
        finally:
            self._surveying = False
            self._news.set()
