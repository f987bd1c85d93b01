"""A tab in one of this machine's browsers."""

import time

from opfarm_worker.backend import ForeignError, Unavailable
from opfarm_worker.backends.browser.installs import Install
from opfarm_worker.backends.browser.launch import Browser
from opfarm_worker.browser.site import Frame, Site

_START_SECONDS = 60.0


class TabDied(ForeignError):
    pass


class Tab:
    """The browser starts with the first frame."""

    def __init__(self, install: Install, site: Site) -> None:
        self._install = install
        self._site = site
        self._browser: Browser | None = None

    def show(self, frame: Frame) -> None:
        self._site.shown.put(frame.page)
        if self._browser is None:
            self._browser = Browser(self._install, f"{self._site.url}tab.html")
            self._await_page(self._browser)

    def check(self) -> None:
        if self._site.tab_closed.is_set():
            output = self._browser.last_output() if self._browser else ""
            raise TabDied(f"the browser's tab died. {output}".strip())

    def close(self) -> None:
        if browser := self._browser:
            self._browser = None
            browser.close()

    def _await_page(self, browser: Browser) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._site.tab_opened.wait(0.1):
            # With status 0, it may be a launcher that has handed over to the browser proper.
            if browser.status or time.monotonic() > deadline:
                fate = f"exited with status {browser.status}" if browser.status else "never opened its page"
                output = browser.last_output()
                raise Unavailable(f"{self._install.path} {fate}" + (f": {output}" if output else ""))
