"""A broker that the coordinator starts and keeps running."""

import hashlib
import logging
import os
import secrets
import time
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout

from opfarm_orchestrator.access.certificates import Identity
from opfarm_orchestrator.addresses import Address
from opfarm_orchestrator.capacity import raise_open_file_limit
from opfarm_orchestrator.serving.broker.server import Server, find_program
from opfarm_orchestrator.serving.broker.users import Broker
from opfarm_suites.errors import BadInput
from opfarm_worker.link.transport import BrokerAccess, BrokerDown, check
from opfarm_worker.link.transport.redis_client import connected
from opfarm_worker.machine.private_files import make_private_folder, write_private

log = logging.getLogger(__name__)

_ADMIN = "opfarm-coordinator"
_START_SECONDS = 10
MOST_FAILURES = 4
"""A frozen server takes a few seconds over each."""


class ManagedBroker(Broker):
    """`listen` is the address to bind, and `advertise` the host that workers use. Port 0 takes a free one."""

    def __init__(self, folder: Path, identity: Identity, *, listen: str, port: int, advertise: str) -> None:
        self._folder = folder.absolute()
        self._identity = identity
        self._listen = listen
        self._password = secrets.token_urlsafe(32)
        self._server = Server(self._folder)
        self._owner = FileLock(self._folder / "owner.lock", thread_local=False)
        if not 0 <= port <= 65535:
            raise BadInput(f"the broker's port must be from 1 to 65535, not {port}.")
        port = port or _try_binding(self._listen, 0)
        admin = BrokerAccess(
            url=f"rediss://{Address(self._listen, port).from_here}",
            username=_ADMIN,
            password=self._password,
            trust_pem=identity.trust_pem,
            # An operator's certificate does not name loopback, and the public name may not lead back here.
            server_name=advertise,
        )
        super().__init__(
            admin, BrokerAccess(url=f"rediss://{Address(advertise, port)}", trust_pem=identity.trust_pem)
        )

    def start(self) -> None:
        """Returns once the server answers and has its users."""
        make_private_folder(self._folder)
        try:
            self._owner.acquire(blocking=False)
        except Timeout:
            raise BadInput(f"another coordinator is running the broker in {self._folder}.") from None
        try:
            self._server.end_orphan()
            raise_open_file_limit()
            self._launch()
            super().start()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        super().stop()
        self._server.stop()
        self._owner.release()

    def reload_certificate(self) -> None:
        with connected(self.admin) as client:
            client.config_set("tls-cert-file", str(self._identity.certificate))  # It reads the key again too.

    def _revive(self, failures: int) -> None:
        if self._server.running:
            if not failures or failures % MOST_FAILURES:
                return
            log.warning("the broker does not answer; starting another")
        self._server.stop()
        self._launch()

    def _launch(self) -> None:
        program = find_program()
        _try_binding(self._listen, self.admin.port)
        configuration = self._folder / "server.conf"
        write_private(configuration, self._configuration().encode())
        self._server.start(program, configuration)
        deadline = time.monotonic() + _START_SECONDS
        while self._server.running:
            try:
                return check(self.admin)
            except BrokerDown:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.02)
        raise BrokerDown(f"{program} ended as it started. Its last words:\n{self._server.last_output()}")

    def _configuration(self) -> str:
        template = files(__package__).joinpath("server.conf").read_text(encoding="utf-8")
        return template.format(
            listen=_quoted(self._listen),
            port=self.admin.port,
            certificate=_quoted(self._identity.certificate),
            key=_quoted(self._identity.key),
            admin=_ADMIN,
            password_sha256=hashlib.sha256(self._password.encode()).hexdigest(),
        )


def _quoted(value: str | Path) -> str:
    """A string in the syntax of redis.conf, whatever bytes it holds."""
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in os.fsencode(value))
    return f'"{"".join(escaped)}"'


def _try_binding(host: str, port: int) -> int:
    with Address(host, port).listen("the broker cannot listen", "--broker-port") as listener:
        return int(listener.getsockname()[1])
