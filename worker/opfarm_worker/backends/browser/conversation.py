"""Orders to one iframe, and its replies."""

import time
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty
from typing import Protocol

from opfarm_suites.errors import OpfarmError
from opfarm_suites.tensor import Array
from opfarm_worker.backend import ForeignError, Hung, KernelFault, Unavailable, Unsupported
from opfarm_worker.browser import wire
from opfarm_worker.browser.site import Frame, Site


class Window(Protocol):
    """A page that shows one frame at a time."""

    def show(self, frame: Frame) -> None: ...

    def check(self) -> None:
        """Raises if no reply can come any more."""

    def close(self) -> None: ...


class PageError(ForeignError):
    """The library threw, or lost its device."""


class Conversation:
    """Orders may be sent ahead; replies come in their order."""

    def __init__(self, site: Site, window: Window) -> None:
        self._window = window
        self._frame = site.new_frame()
        window.show(self._frame)

    def send(self, order: wire.Order, arrays: Mapping[str, Array] = {}) -> None:
        self._frame.orders.put(wire.encode(order, arrays))

    def receive(self, timeout: float = float("inf")) -> tuple[wire.Reply, dict[str, Array]]:
        message = self._next(timeout)
        try:
            reply, arrays = wire.decode(message)
        except ValueError as error:
            raise OpfarmError(f"the page's answer cannot be read: {str(error)[:300]}") from None
        match reply.outcome:
            case "unsupported":
                raise Unsupported(reply.detail)
            case "unavailable":
                raise Unavailable(reply.detail)
            case "fault":
                raise KernelFault(reply.detail)
            case "crash":
                raise PageError(reply.detail)
            case "hang":
                raise Hung(reply.detail)
        return reply, arrays

    def _next(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if self._frame.replies.empty():
                self._window.check()
            with suppress(Empty):
                return self._frame.replies.get(timeout=0.1)
        raise Unavailable(f"the page gave no answer within {timeout:g} s")
