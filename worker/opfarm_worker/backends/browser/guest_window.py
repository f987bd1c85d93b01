"""A guest's page, reached by way of `opfarm guests`."""

import os

from opfarm_worker.backend import Unavailable
from opfarm_worker.browser.guests import Guest, Showing
from opfarm_worker.browser.site import Frame, Site
from opfarm_worker.machine.private_files import write_private


class GuestWindow:
    def __init__(self, guest: Guest, site: Site, title: str) -> None:
        self._guest = guest
        self._site = site
        self._title = title

    def show(self, frame: Frame) -> None:
        self.check()
        showing = Showing(site=self._site.url, owner=os.getpid(), page=frame.page, title=self._title)
        write_private(self._guest.showing_file, showing.model_dump_json().encode())

    def check(self) -> None:
        """A closed tab cannot be told from a dead one, so neither is held against the target."""
        if not self._guest.here:
            raise Unavailable(f"the guest {self._guest.name} has left")

    def close(self) -> None:
        """The guest drops the frame when its site stops answering."""
