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
from pydantic import Field

from opfarm_results.text import printable
from opfarm_suites.errors import OpfarmError
from opfarm_suites.record import Record
from opfarm_worker.browser import guests
from opfarm_worker.browser.facts import Facts
from opfarm_worker.browser.guests import Guest, Showing
from opfarm_worker.machine.private_files import make_private_folder, write_private
from opfarm_worker.protocol.inventory import GUEST

MAX_GUESTS = 16
SILENCE_SECONDS = 15.0
"""Well below a case's time limit, so that a phone that has lost its network is no `timeout`."""

Stated = Annotated[str, Field(max_length=60)]


class Full(OpfarmError):
    pass


class Introduction(Record):
    identity: str = Field(min_length=16, max_length=64)
    """A secret that the browser keeps, so that it comes back to the same columns."""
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


class Lobby:
    """One thread uses it. `announce` is told of each coming and going."""

    def __init__(self, lifetime: float, announce: Callable[[str], None]) -> None:
        self.secret = secrets.token_urlsafe(16)
        self.visits: dict[str, Visit] = {}
        self.displaced: deque[str] = deque(maxlen=MAX_GUESTS)
        """The visits that ended because the same browser joined again."""
        self._expires = time.time() + lifetime  # the monotonic clock stops while a laptop sleeps
        self._announce = announce
        make_private_folder(guests.folder())
        self.tidy()

    @property
    def expired(self) -> bool:
        return time.time() >= self._expires

    def join(self, introduction: Introduction) -> Guest:
        key = f"guest-{hashlib.sha256(introduction.identity.encode()).hexdigest()[:12]}"
        for visit in [name for name, other in self.visits.items() if other.guest.key == key]:
            self.displaced.append(visit)
            self.leave(visit)
        if len(self.visits) >= MAX_GUESTS:
            raise Full(f"There are already {MAX_GUESTS} guests, which is the limit.")
        facts = introduction.facts
        stated = introduction.model_dump(include={"os", "os_version", "arch", "cpu"})
        dimensions = {GUEST: _clean(introduction.device) or f"guest {facts.browser}"}
        dimensions |= {name: _clean(value) or "unknown" for name, value in stated.items()}
        guest = Guest(
            visit=secrets.token_hex(16), key=key, dimensions=dimensions, facts=facts, host=os.getpid()
        )
        write_private(guest.file, guest.model_dump_json().encode())
        self.visits[guest.visit] = Visit(guest, time.monotonic())
        self._announce(f"{guest.name} has joined: {facts.title}, with {', '.join(facts.apis)}.")
        return guest

    def leave(self, visit: str) -> None:
        if gone := self.visits.pop(visit, None):
            self._remove_strays()
            self._announce(f"{gone.guest.name} has left.")

    def tidy(self) -> None:
        for name, visit in list(self.visits.items()):
            if time.monotonic() - visit.heard > SILENCE_SECONDS:
                self.leave(name)
        self._remove_strays()

    def close(self) -> None:
        self.visits.clear()
        self._remove_strays()

    def _remove_strays(self) -> None:
        for path in guests.folder().glob("*"):
            if path.suffix in (".guest", ".showing") and path.stem not in self.visits:
                with suppress(OSError):  # Windows keeps a file that is being read, so it goes next time
                    path.unlink()


def _clean(text: str) -> str:
    return printable(" ".join(text.split()))
