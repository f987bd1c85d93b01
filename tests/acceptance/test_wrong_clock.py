"""To a machine whose clock is wrong, the farm's certificate is out of date. Each way in says so."""

import json
import os
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from opfarm_orchestrator.access import authority
from opfarm_orchestrator.access.certificates import own_identity
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.joining.installer.lines import paste_lines
from opfarm_worker.link import transport
from opfarm_worker.link.https import Connection, Login
from opfarm_worker.protocol.uplink import Unreachable


def server_of(identity):
    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"certificate": identity.trust_pem}).encode())

    server, context = ThreadingHTTPServer(("127.0.0.1", 0), Health), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server


@pytest.mark.parametrize(("days", "fault"), [(30, "is not yet valid"), (-1000, "has expired")])
def test_the_api_the_broker_and_the_pasted_line_name_the_clock(tmp_path, monkeypatch, days, fault):
    class OtherClock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=days)

    monkeypatch.setattr(authority, "datetime", OtherClock)
    identity = own_identity(tmp_path, [])
    words = f"{fault} by this machine's clock, which reads {datetime.now(UTC):%Y}"
    with server_of(identity) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, trust = f"127.0.0.1:{server.server_port}", identity.trust_pem
        try:
            login = Login(url=f"https://{address}", trust_pem=trust, secret="secret")
            with closing(Connection(login, timeout=60)) as api, pytest.raises(Unreachable, match=words):
                api.send("GET", "/runs")
            with pytest.raises(transport.BrokerDown, match=words):
                transport.check(transport.BrokerAccess(url=f"rediss://{address}", trust_pem=trust))
            line = paste_lines(Code("invite", login.url, identity.fingerprint, "secret").encode()).sh
            path = os.pathsep.join((str(Path(sys.executable).parent), os.defpath))
            pasted = subprocess.run(["sh", "-c", line], env={"PATH": path}, capture_output=True, text=True)
        finally:
            server.shutdown()
    assert "Check the clock of this machine." in pasted.stderr
