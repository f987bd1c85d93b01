"""The guests that have joined and not left, as files in the home, which `opfarm guests` writes.

A backend answers with a file of its own, which names the frame that the guest is to show. The worker
writes a third, which tells how far the run is.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import psutil

from opfarm_suites.record import Record
from opfarm_worker.browser.facts import Facts
from opfarm_worker.machine.home import home_path
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.protocol.inventory import GUEST


class Progress(Record):
    """How far a guest is with the run that it last worked for, in results over all its targets."""

    done: int
    total: int
    working: bool
    owner: int
    """The id of the worker's process."""

    @property
    def finished(self) -> bool:
        return self.done >= self.total and not self.working


class Guest(Record):
    visit: str
    """A secret, new each time that it joins."""
    key: str
    dimensions: dict[str, str]
    facts: Facts
    host: int
    """The id of the process that hosts it."""
    away: bool = False
    """Its visit is over, and it is expected back. It keeps its targets meanwhile, and its jobs wait."""

    @property
    def name(self) -> str:
        return self.dimensions[GUEST]

    @property
    def file(self) -> Path:
        return folder() / f"{self.key}.guest"

    @property
    def showing_file(self) -> Path:
        return folder() / f"{self.visit}.showing"

    @property
    def progress_file(self) -> Path:
        return folder() / f"{self.key}.progress"

    @property
    def here(self) -> bool:
        """Whether this visit still lasts."""
        now = find(self.key)
        return now is not None and now.visit == self.visit and not now.away

    @property
    def heard(self) -> float:
        """When its page last asked for news, at which the host touches its file."""
        with suppress(OSError):
            touched = self.file.stat().st_mtime
            if self.here:  # Otherwise the file was written for another reason.
                return touched
        return 0.0

    def tell(self, progress: Progress) -> None:
        with suppress(OSError):  # A job is not to fail for the sake of a progress bar.
            write_private(self.progress_file, progress.model_dump_json().encode())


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


def find(key: str) -> Guest | None:
    with suppress(OSError, ValueError):
        guest = Guest.model_validate_json((folder() / f"{key}.guest").read_bytes())
        if psutil.pid_exists(guest.host):
            return guest
    return None


def present() -> list[Guest]:
    """Those who are away are among them."""
    found = map(find, sorted(path.stem for path in folder().glob("*.guest")))
    return [guest for guest in found if guest]
