"""The addresses that a coordinator listens on and gives out."""

import ipaddress
import re
import socket
from dataclasses import dataclass

from opfarm_suites.errors import BadInput

DEFAULT_PORT = 8470
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, port: int = DEFAULT_PORT) -> "Address":
        match = re.fullmatch(
            r"(?:\[(?P<v6>[^\]]+)\]|(?P<host>[^:\s/]*))(?::(?P<port>\d{1,5}))?", text.strip()
        )
        if match is None or not text.strip() or int(match["port"] or 0) > 65535 or text.strip().isdigit():
            raise BadInput(f"--listen {text!r} is not HOST:PORT, such as 0.0.0.0:{port}")
        return cls(match["v6"] or match["host"] or "0.0.0.0", int(match["port"] or port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"https://{self}"

    @property
    def from_here(self) -> "Address":
        """How this machine reaches what listens on the address."""
        return Address(_LOOPBACK_OF.get(self.host, self.host), self.port)

    @property
    def everywhere(self) -> bool:
        return self.host in _LOOPBACK_OF

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def listen(self, refusal: str = "cannot listen", flag: str = "--listen") -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            # Error numbers cannot tell: a resolver's are positive on macOS, and Windows has its own.
            unknown = isinstance(error.__context__, socket.gaierror)
            cause = "no such host" if unknown else (error.strerror or str(error)).partition(" (while")[0]
            raise BadInput(
                f"{refusal} on {self.host} port {self.port}: {cause}. Choose with {flag}."
            ) from None
        # Accepted sockets inherit this. asyncio sets it only on sockets that name their protocol.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def advertised_host(given: str | None, listen: Address) -> str:
    if given is None:
        return socket.gethostname() if listen.everywhere else listen.host
    host = given.strip().strip("[]")
    try:
        usable = not ipaddress.ip_address(host).is_unspecified
    except ValueError:
        usable = re.fullmatch(r"[A-Za-z0-9_.-]+", host) is not None
    if not usable:
        raise BadInput(f"--advertise {given!r} is not a host name or an address that workers can reach")
    return host
