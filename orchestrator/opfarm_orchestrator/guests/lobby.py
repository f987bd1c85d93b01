"""Who has joined by the link, and who is still here."""

import hashlib
import os
import secrets
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import psutil
from cachetools import LRUCache
from pydantic import Field

from opfarm_results.text import printable
from opfarm_suites.errors import OpfarmError
from opfarm_suites.record import Record
from opfarm_worker.browser import guests
from opfarm_worker.browser.facts import Facts
from opfarm_worker.browser.guests import Guest, Progress, Showing
from opfarm_worker.machine.private_files import make_private_folder, write_private
from opfarm_worker.protocol.inventory import GUEST

MAX_GUESTS = 16
SILENCE_SECONDS = 15.0
"""Well below a case's time limit, so that a phone that has lost its network is no `timeout`."""
_REMEMBERED = 1000

Stated = Annotated[str, Field(max_length=60)]


class Full(OpfarmError):
    pass


class Caller(Record):
    identity: str = Field(min_length=16, max_length=64)
    """A secret that the browser keeps, so that it comes back to the same columns."""

    @property
    def key(self) -> str:
        return f"guest-{hashlib.sha256(self.identity.encode()).hexdigest()[:12]}"


class Introduction(Caller):
    device: Stated = ""
    os: Stated = ""
    os_version: Stated = ""
    arch: Stated = ""
    cpu: Stated = ""
    facts: Facts


@dataclass(eq=False)
class Visit:
    guest: Guest
    heard: float
    _read: tuple[tuple[int, int], Showing] | None = None

    def showing(self) -> Showing | None:
        """What a backend that is still alive wants it to show."""
        with suppress(OSError, ValueError):
            file = self.guest.showing_file.stat()
            version = (file.st_ino, file.st_mtime_ns)
            if self._read is None or self._read[0] != version:
                self._read = version, Showing.model_validate_json(self.guest.showing_file.read_bytes())
        return self._read[1] if self._read and psutil.pid_exists(self._read[1].owner) else None

    def progress(self) -> Progress | None:
        with suppress(OSError, ValueError):
            told = Progress.model_validate_json(self.guest.progress_file.read_bytes())
            return told if psutil.pid_exists(told.owner) else told.model_copy(update={"working": False})
        return None

    def hear(self) -> None:
        self.heard = time.monotonic()
        with suppress(OSError):
            os.utime(self.guest.file)


class Lobby:
    """One thread uses it. `announce` is told of each coming and going.

    The link lets newcomers in for `lifetime` seconds. A guest that is away is waited for `patience` seconds.
    """

    def __init__(self, lifetime: float, patience: float, announce: Callable[[str], None]) -> None:
        self.secret = secrets.token_urlsafe(16)
        self.patience = patience
        self.closed = False
        self.visits: dict[str, Visit] = {}
        """Each guest's latest, also while it is away."""
        self.displaced: deque[str] = deque(maxlen=MAX_GUESTS)
        """The visits that ended because the same browser joined again."""
        self._known = LRUCache[str, str](_REMEMBERED)
        """The key of each who has joined, by identity."""
        self._expires = time.time() + lifetime  # the monotonic clock stops while a laptop sleeps
        self._expiry_told = False
        self._announce = announce
        make_private_folder(guests.folder())
        self._remove_strays()

    @property
    def expired(self) -> bool:
        return time.time() >= self._expires

    def admits(self, caller: Caller) -> bool:
        return not self.expired or caller.identity in self._known

    def join(self, introduction: Introduction) -> Guest:
        key, facts = introduction.key, introduction.facts
        earlier = next((visit.guest for visit in self.visits.values() if visit.guest.key == key), None)
        if earlier is None and len(self.visits) >= MAX_GUESTS:
            raise Full(f"There are already {MAX_GUESTS} guests, which is the limit. Try again later.")
        stated = introduction.model_dump(include={"os", "os_version", "arch", "cpu"})
        dimensions = {GUEST: _clean(introduction.device) or f"guest {facts.browser}"}
        dimensions |= {name: _clean(value) or "unknown" for name, value in stated.items()}
        guest = Guest(
            visit=secrets.token_hex(16), key=key, dimensions=dimensions, facts=facts, host=os.getpid()
        )
        self._record(guest)
        self._known[introduction.identity] = key
        if earlier:
            del self.visits[earlier.visit]
            self.displaced.append(earlier.visit)
            self._announce(f"{guest.name} is back.")
        else:
            self._announce(f"{guest.name} has joined: {facts.title}, with {', '.join(facts.apis)}.")
        return guest

    def step_out(self, visit: str) -> None:
        """A closed page cannot be told from one that reloads, so both are waited for, unless all is done."""
        found = self.visits.get(visit)
        if found is None or found.guest.away:
            return
        if (progress := found.progress()) and progress.finished:
            self.leave(visit)
        else:
            self._record(found.guest.model_copy(update={"away": True}))
            self._announce(f"{found.guest.name} is away. Its work waits for up to {self.patience:g} s.")

    def leave(self, visit: str) -> None:
        if gone := self.visits.pop(visit, None):
            self._remove_strays()
            self._announce(f"{gone.guest.name} has left.")

    def tidy(self) -> None:
        if self.expired and not self._expiry_told:
            self._expiry_told = True
            self._announce("The link has expired. Those who had joined may stay or come back, until Ctrl-C.")
        for name, visit in list(self.visits.items()):
            silence = time.monotonic() - visit.heard
            if visit.guest.away and silence > self.patience:
                self.leave(name)
            elif silence > SILENCE_SECONDS:
                self.step_out(name)
        self._remove_strays()

    def close(self) -> None:
        self.closed = True
        self.visits.clear()
        self._known.clear()
        self._remove_strays()

    def _record(self, guest: Guest) -> None:
        write_private(guest.file, guest.model_dump_json().encode())
        self.visits[guest.visit] = Visit(guest, time.monotonic())

    def _remove_strays(self) -> None:
        wanted = {
            ".guest": {visit.guest.key for visit in self.visits.values()},
            ".showing": set(self.visits),
            ".progress": set(self._known.values()),  # One who comes back still learns that it has finished.
        }
        for path in guests.folder().glob("*"):
            if path.suffix in wanted and path.stem not in wanted[path.suffix]:
                with suppress(OSError):  # Windows keeps a file that is being read, so it goes next time
                    path.unlink()


def _clean(text: str) -> str:
    return printable(" ".join(text.split()))
