"""Python's own loop for Windows, over a stand-in for that system's completion ports."""

import asyncio
import errno
import socket
from asyncio.proactor_events import BaseProactorEventLoop
from contextlib import closing
from unittest.mock import Mock

import pytest

from opfarm_orchestrator.serving.event_loop import next_caller


def hung_up():
    error = OSError(errno.EINVAL, "The specified network name is no longer available")
    error.winerror = 64
    return error


@pytest.mark.parametrize(
    ("error", "mended", "listens"),
    [
        (hung_up(), False, False),
        (hung_up(), True, True),
        (ConnectionResetError(), True, True),
        (OSError(errno.EBADF, "The listener is broken"), True, False),
    ],
)
def test_a_caller_that_hangs_up_does_not_end_the_listening(error, mended, listens):
    proactor = Mock(select=lambda _: [])
    with closing(BaseProactorEventLoop(proactor)) as loop, socket.socket() as listener:
        loop.set_exception_handler(lambda *_: None)
        failed, waiting = loop.create_future(), loop.create_future()
        failed.set_exception(error)
        accept = Mock(side_effect=[failed, waiting])
        proactor.accept = (
            (lambda sock: asyncio.ensure_future(next_caller(accept, sock))) if mended else accept
        )
        listener.bind(("127.0.0.1", 0))
        server = loop.run_until_complete(loop.create_server(asyncio.Protocol, sock=listener))
        loop.run_until_complete(asyncio.sleep(0.01))

        assert (listener.fileno() != -1, accept.call_count) == (listens, 2 if listens else 1)

        server.close()
        loop.run_until_complete(asyncio.sleep(0.01))
