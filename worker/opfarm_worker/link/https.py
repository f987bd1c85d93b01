"""Requests to a coordinator, which is trusted by its certificate alone."""

import hashlib
import secrets
import ssl
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

import httpx
from pydantic import Field, TypeAdapter

from opfarm_results.records.records import Batch
from opfarm_results.store.encoding import pack_batch
from opfarm_suites.cases.shelf import Lacking
from opfarm_suites.errors import OpfarmError
from opfarm_suites.record import Record
from opfarm_worker.link.claims import CLAIM_HEADER, PULSE_HEADER, UNCLAIMED_STATUS, Claim, Claims, Ruling
from opfarm_worker.link.trust import client_context, wrong_date
from opfarm_worker.machine.macos import blocked_network
from opfarm_worker.protocol.messages import (
    HEARTBEAT_SECONDS,
    INTERVAL_HEADER,
    PROTOCOL,
    PROTOCOL_HEADER,
    Heartbeat,
    Orders,
)
from opfarm_worker.protocol.uplink import Dismissed, Outdated, Refused, Unreachable

T = TypeVar("T")

API = "/api/v1"
UPKEEP_PATH = "/worker/upkeep"
"""A worker of any version may call it and what is under it, or it could not be upgraded."""
LACKING_STATUS = 424
"""The answer then lists the `hashes` of the tensors that the farm lacks."""
KEEP_ALIVE_SECONDS = 30
"""The coordinator waits twice as long, so that it never closes a connection under a request."""
TURN_SECONDS = 2.0
"""How long a heartbeat waits for its worker's connection, before it opens another."""
REQUEST_SECONDS = 20.0
BEAT_SECONDS = 5.0
"""A heartbeat gives up on a dead connection long before a large batch has to: after this, or its interval."""
LONGEST_WAIT_SECONDS = 30
"""No header of a coordinator's makes a worker wait longer."""
_RULING_SECONDS = 40.0
"""The coordinator may first wait until an earlier start of this worker counts as offline."""


class Login(Record):
    url: str
    trust_pem: str = Field(repr=False)
    secret: str = Field(repr=False)


class _Deferred(Unreachable):
    """The coordinator is overloaded, and has said when to come back."""

    def __init__(self, detail: str, seconds: float) -> None:
        super().__init__(detail)
        self.seconds = seconds


class Connection:
    def __init__(
        self, login: Login, *, timeout: float, advice: str = "", errors: Mapping[int, type[OpfarmError]] = {}
    ) -> None:
        """`advice` ends the message when the coordinator cannot be reached. `errors` is by status."""
        self.url = login.url
        self._advice = advice
        self._errors = errors
        self._client = httpx.Client(
            base_url=login.url + API,
            verify=client_context(login.trust_pem),
            headers={"Authorization": f"Bearer {login.secret}", PROTOCOL_HEADER: PROTOCOL},
            timeout=httpx.Timeout(timeout, connect=5),
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            # The broker cannot go through a proxy either, so a farm is always reached directly.
            trust_env=False,
        )

    def send(
        self,
        method: str,
        path: str,
        body: Record | bytes | Iterable[bytes] | None = None,
        *,
        query: Mapping[str, str | Sequence[str]] | None = None,
        timeout: float | None = None,
        headers: Mapping[str, str] = {},
    ) -> httpx.Response:
        is_json = isinstance(body, Record)
        content = body.model_dump_json().encode() if isinstance(body, Record) else body
        headers = {**headers, "Content-Type": "application/json" if is_json else "application/octet-stream"}
        with self._reaching():
            response = self._client.request(
                method,
                path,
                content=content,
                params=query,
                headers=headers,
                timeout=timeout or self._client.timeout,
            )
        if not response.is_success:
            raise self._refusal(response)
        return response

    def tensors(self, path: str, hashes: Sequence[str]) -> Iterator[bytes]:
        """Gives the answer as it comes, in the form of `tensor_stream.py`."""
        return self.stream(path, {"hash": list(hashes)})

    def stream(self, path: str, query: Mapping[str, Sequence[str]] | None = None) -> Iterator[bytes]:
        with self._reaching(), self._client.stream("GET", path, params=query) as response:
            if not response.is_success:
                response.read()
                raise self._refusal(response)
            yield from response.iter_bytes()

    def ask(self, answer: type[T], method: str, path: str, body: Record | None = None, **query: str) -> T:
        return TypeAdapter(answer).validate_json(self.send(method, path, body, query=query).content)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise Unreachable(
                f"cannot reach the farm at {self.url}: {cause_of(error)}.{self._advice}"
            ) from None

    def _refusal(self, response: httpx.Response) -> OpfarmError:
        if response.status_code in self._errors:
            return self._errors[response.status_code](_detail(response))
        if response.status_code == LACKING_STATUS:
            return Lacking(response.json()["hashes"])
        if response.status_code in (401, 426):
            return (Dismissed if response.status_code == 401 else Outdated)(_detail(response))
        if response.is_server_error and (seconds := _seconds(response, "Retry-After")):
            return _Deferred(_detail(response), seconds)
        return (Unreachable if response.is_server_error else Refused)(_detail(response))


class _Unclaimed(Unreachable):
    """The coordinator takes another process for this worker, until a new claim settles it."""


class HttpsUplink:
    """Requests take turns on one connection, which heartbeats keep open.

    Otherwise a run would begin with a TLS handshake for every worker, and a coordinator that fell behind
    would get more of them, since slow requests overlap. Only a heartbeat, which must not be late, opens a
    second connection.
    """

    def __init__(self, login: Login, claims: Claims) -> None:
        self.interval = HEARTBEAT_SECONDS
        """The seconds between heartbeats that the coordinator last asked for."""
        self._api = Connection(login, timeout=REQUEST_SECONDS, errors={UNCLAIMED_STATUS: _Unclaimed})
        self._closed = threading.Event()
        self._turn = threading.Lock()
        self._claims = claims
        self._claim: Claim | None = None
        self._granted = False
        self._answered_pulse = ""
        self._open_pulse = ""

    def claim(self, *, working: bool = True) -> None:
        """It comes before any other request, and raises Copied if this home is a copy of the worker's."""
        if self._claim is None or self._granted:
            self._claim = self._claims.make(starting=self._claim is None, working=working)
            self._granted = False
        answer = self._send("POST", "/worker/claim", self._claim, timeout=_RULING_SECONDS, urgent=True)
        self._claims.accept(self._claim, Ruling.model_validate_json(answer.content))
        self._granted = True

    def heartbeat(self, beat: Heartbeat) -> Orders:
        try:
            return self._beat(beat)
        except _Unclaimed:
            if beat.leaving:
                raise
        self.claim()
        return self._beat(beat)

    def deliver(self, batch: Batch) -> None:
        """Waits for as long as an overloaded coordinator asks, and leaves the connection free meanwhile."""
        body = pack_batch(batch)
        while True:
            try:
                self._send("POST", "/worker/batches", body)
                return
            except _Deferred as deferral:
                if self._closed.wait(deferral.seconds):
                    raise

    def blob(self, digest: str) -> bytes:
        data = self._send("GET", f"/worker/blobs/{digest}").content
        if hashlib.sha256(data).hexdigest() != digest:
            raise Unreachable(f"the blob {digest} arrived damaged")
        return data

    def wheel(self, digest: str) -> Iterator[bytes]:
        return self._api.stream(f"/worker/wheels/{digest}")

    def tensors(self, hashes: Sequence[str]) -> Iterator[bytes]:
        """This takes no turn, since heartbeats cannot wait for a whole model."""
        return self._api.tensors("/worker/tensors", hashes)

    def farm_wheel(self) -> Iterator[bytes]:
        """The coordinator's own opfarm."""
        return self._api.stream(f"{UPKEEP_PATH}/wheel")

    def upkeep(self, condition: Record) -> bytes:
        return self._send("POST", UPKEEP_PATH, condition, timeout=5).content

    def close(self) -> None:
        self._closed.set()
        self._api.close()

    def _beat(self, beat: Heartbeat) -> Orders:
        pulse = self._open_pulse = self._open_pulse or secrets.token_hex(8)
        headers = {PULSE_HEADER: f"{self._answered_pulse or pulse} {pulse}"}
        timeout = max(BEAT_SECONDS, self.interval)
        answer = self._send("POST", "/worker/heartbeat", beat, timeout=timeout, headers=headers, urgent=True)
        self._answered_pulse, self._open_pulse = pulse, ""
        self.interval = max(HEARTBEAT_SECONDS, _seconds(answer, INTERVAL_HEADER))
        return Orders.model_validate_json(answer.content).model_copy(update={"interval": self.interval})

    def _send(
        self,
        method: str,
        path: str,
        body: Record | bytes | None = None,
        timeout: float | None = None,
        headers: Mapping[str, str] = {},
        urgent: bool = False,
    ) -> httpx.Response:
        if self._claim:
            headers = {**headers, CLAIM_HEADER: self._claim.id}
        with ExitStack() as turn:
            if self._turn.acquire(timeout=TURN_SECONDS if urgent else -1):
                turn.callback(self._turn.release)
            return self._api.send(method, path, body, timeout=timeout, headers=headers)


def cause_of(error: BaseException) -> str:
    link: BaseException | None = error
    while link:
        if isinstance(link, ssl.SSLCertVerificationError):
            return wrong_date(link) or (
                f"its certificate is not the one that this machine trusts ({link.verify_message.rstrip('.')})"
            )
        if isinstance(link, ConnectionRefusedError):
            return "the connection was refused"
        if isinstance(link, OSError) and (advice := blocked_network(link)):
            return advice
        if isinstance(link, httpx.TimeoutException | TimeoutError):
            return "no answer in time, as when a firewall blocks the port"
        link = link.__cause__ or link.__context__
    return str(error).rstrip(".") or type(error).__name__


def _seconds(response: httpx.Response, header: str) -> float:
    """It is 0 if the header is missing or has no positive number, as when a proxy has put a date there."""
    with suppress(KeyError, ValueError):
        if (seconds := float(response.headers[header])) > 0:
            return min(seconds, LONGEST_WAIT_SECONDS)
    return 0


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"the farm answered {response.status_code} {response.reason_phrase}"
