"""The guests that are here now, as files in the home. `opfarm guests` writes them, and backends read them.

A backend answers with a file of its own, which names the frame that the guest is to show.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import psutil

from opfarm_suites.record import Record
from opfarm_worker.browser.facts import Facts
from opfarm_worker.machine.home import home_path
from opfarm_worker.protocol.inventory import GUEST


class Guest(Record):
    visit: str
    """A secret, new each time that it joins."""
    key: str
    dimensions: dict[str, str]
    facts: Facts
    host: int
    """The id of the process that hosts it."""

    @property
    def name(self) -> str:
        return self.dimensions[GUEST]

    @property
    def file(self) -> Path:
        return folder() / f"{self.visit}.guest"

    @property
    def showing_file(self) -> Path:
        return folder() / f"{self.visit}.showing"

    @property
    def here(self) -> bool:
        return self.file.exists() and psutil.pid_exists(self.host)


class Showing(Record):
    site: str
    """A URL on loopback, to which the host relays the frame's requests."""
    owner: int
    """The id of the process that serves it."""
    page: str
    title: str

    @property
    def tag(self) -> str:
        """Stands for the site in the guest's URLs."""
        return hashlib.sha256(self.site.encode()).hexdigest()[:16]


def folder() -> Path:
    return home_path() / "guests"


def present() -> list[Guest]:
    guests = []
    for path in folder().glob("*.guest"):
        with suppress(OSError, ValueError):
            guests.append(Guest.model_validate_json(path.read_bytes()))
    return sorted((guest for guest in guests if guest.here), key=lambda guest: guest.key)
