"""macOS answers a program that may not use the local network as if there were no route."""

import errno
import socket
from contextlib import closing
from types import SimpleNamespace

import pytest

from opfarm_orchestrator.access.certificates import own_identity
from opfarm_worker.link import transport
from opfarm_worker.link.https import Connection, Login
from opfarm_worker.machine import macos
from opfarm_worker.protocol.uplink import Unreachable


@pytest.mark.parametrize("system", ["darwin", "linux"])
def test_only_a_mac_is_told_of_the_setting(monkeypatch, tmp_path, system):
    def connect(*_):
        raise OSError(errno.EHOSTUNREACH, "No route to host")

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(macos, "sys", SimpleNamespace(platform=system))
    login = Login(url="https://127.0.0.1:1", trust_pem=own_identity(tmp_path, []).trust_pem, secret="s")

    with closing(Connection(login, timeout=1)) as api, pytest.raises(Unreachable) as from_api:
        api.send("GET", "/runs")
    with pytest.raises(transport.BrokerDown) as from_broker:
        transport.check(transport.BrokerAccess(url="redis://127.0.0.1:1"))

    for raised in (from_api, from_broker):
        assert "no route" in str(raised.value).lower()
        assert ("Privacy & Security, Local Network" in str(raised.value)) == (system == "darwin")
