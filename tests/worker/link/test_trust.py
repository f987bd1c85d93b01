import gc
import socket
import struct
import warnings

import pytest

from opfarm_orchestrator.access.certificates import own_identity
from opfarm_worker.link.trust import client_context
from tests.support.homes import eventually


def is_connected(connection):
    try:
        return bool(connection.getpeername())
    except OSError:
        return False


def test_a_connection_that_is_reset_before_the_handshake_is_closed(tmp_path):
    context = client_context(own_identity(tmp_path, ["localhost"]).trust_pem)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as near,
    ):
        with server.accept()[0] as far:
            far.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        eventually(lambda: not is_connected(near), "the reset")
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            with pytest.raises(ConnectionResetError):
                context.wrap_socket(near, server_hostname="localhost")
            gc.collect()
    assert [str(warning.message) for warning in seen] == []
