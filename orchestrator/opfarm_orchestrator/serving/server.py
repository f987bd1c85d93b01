"""A served farm: the store, the broker, the coordinator and the API, started and stopped together."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401  Its import stops every thread for a second, so it comes before serving.
import uvicorn

from opfarm_orchestrator.access import logins
from opfarm_orchestrator.access.certificates import operator_identity, own_identity
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.records import Application, Member, SavedLogin, SavedWorker
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Denied, Roster
from opfarm_orchestrator.addresses import Address, advertised_host
from opfarm_orchestrator.capacity import raise_open_file_limit, tune_interpreter
from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.home import only_one
from opfarm_orchestrator.serving import event_loop
from opfarm_orchestrator.serving.api.app import create_app
from opfarm_orchestrator.serving.api.http import BoundedHttp
from opfarm_orchestrator.serving.broker.external import ExternalBroker
from opfarm_orchestrator.serving.broker.managed import ManagedBroker
from opfarm_orchestrator.serving.broker.users import Broker
from opfarm_orchestrator.serving.listening import ListeningClock, ListeningServer
from opfarm_orchestrator.serving.membership import Membership
from opfarm_orchestrator.serving.renewal import Renewal
from opfarm_results.records.records import RunState
from opfarm_results.store import Store
from opfarm_results.store.reserve import Reserve
from opfarm_suites.errors import BadInput
from opfarm_worker import machine
from opfarm_worker.link.claims import Claims
from opfarm_worker.link.https import KEEP_ALIVE_SECONDS, Login
from opfarm_worker.link.transport import BrokerAccess, Publisher

log = logging.getLogger(__name__)

QUARANTINE_PATIENCE = 40.0
"""Time for a few health checks, after which the rest of a sick target's cases are `error`."""


@dataclass(frozen=True)
class Settings:
    listen: Address
    advertise: str | None = None
    broker_url: str | None = None
    broker_trust: str | None = None
    broker_port: int | None = None
    certificate: tuple[Path, Path] | None = None
    """The operator's chain and key."""


@dataclass(frozen=True)
class Server:
    home: Path
    public: Address
    broker: BrokerAccess
    farm: DirectFarm
    membership: Membership
    own_url: str
    listener: socket.socket

    def log_in_own_home(self) -> None:
        path = self.home / logins.LOGIN_FILE
        _, login = self._own_member(logins.load(path, SavedLogin), Role.OPERATOR)
        logins.save(path, SavedLogin(login=login))

    def enroll_own_home(self) -> None:
        """As with `join`, what its owner has allowed another farm is not allowed this one."""
        old = logins.load(path := self.home / logins.WORKER_FILE, SavedWorker)
        member, login = self._own_member(None if old and self._is_copy(old) else old, Role.WORKER)
        kept = old.model_dump(include={"backends", "tags", "slots"}) if old else {}
        if old and old.id in {worker.id for worker in self.membership.roster.members(workers=True)}:
            kept["allows"] = old.allows
        logins.save(path, SavedWorker(login=login, id=member.id, name=member.name, **kept))

    def serve(self) -> None:
        """Answers requests until Ctrl-C or SIGTERM."""
        identity = self.membership.identity
        config = uvicorn.Config(
            create_app(self.farm, self.membership),
            ssl_certfile=identity.certificate,
            ssl_keyfile=identity.key,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            http=BoundedHttp,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=2 * KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=3,
        )
        config.load()
        assert config.ssl
        config.ssl.sni_callback = self.membership.renewal.choose
        Reserve(self.home).fill()
        tune_interpreter()
        with suppress(KeyboardInterrupt):
            event_loop.run(ListeningServer(config, self.membership.clock), self.listener)

    def _is_copy(self, saved: SavedWorker) -> bool:
        """Whether the coordinator's whole home came from another machine, so that this is a new worker."""
        claims = Claims(self.home, saved.id, saved.name)
        return claims.refused or self.membership.holders.objection(saved.id, claims.make()) is not None

    def _own_member(self, saved: SavedLogin | None, role: Role) -> tuple[Member, Login]:
        try:
            secret = saved.login.secret if saved else ""
            member = self.membership.roster.member(secret)
        except Denied:
            member = None
        if member is None or member.role is not role:
            admission = self.membership.admit(role, Application(name=machine.hostname()))
            member, secret = admission.member, Code.decode(admission.token, "token").secret
        return member, Login(url=self.own_url, trust_pem=self.membership.identity.trust_pem, secret=secret)


@contextmanager
def started(home: Path, settings: Settings) -> Iterator[Server]:
    raise_open_file_limit()
    listen = settings.listen
    host = advertised_host(settings.advertise, listen)
    with ExitStack() as stack:
        stack.enter_context(only_one(home, "serve"))
        Reserve(home).release()  # or a coordinator could not start on a full disk, to be pruned
        listener = stack.enter_context(listen.listen())
        public = Address(host, listener.getsockname()[1])
        if settings.certificate:
            identity, own_url = operator_identity(*settings.certificate, [host]), public.url
        else:
            own = Address(listen.host, public.port).from_here
            identity, own_url = own_identity(home / "farm" / "tls", [host, own.host]), own.url

        broker: Broker
        if settings.broker_url:
            broker = ExternalBroker(settings.broker_url, trust_pem=settings.broker_trust)
        else:
            port = (
                settings.broker_port if settings.broker_port is not None else listen.port and listen.port + 1
            )
            broker = ManagedBroker(
                home / "farm" / "broker", identity, listen=listen.host, port=port, advertise=host
            )
        store = stack.enter_context(closing(Store(home)))
        roster = stack.enter_context(closing(Roster(home, store.lending_reserve)))
        broker.start()
        stack.callback(broker.stop)

        clock = ListeningClock()
        coordinator = Coordinator(
            store, Publisher(broker.admin), quarantine_patience=QUARANTINE_PATIENCE, clock=clock.now
        )
        farm = stack.enter_context(closing(DirectFarm(home, store, coordinator)))
        renewal = Renewal(identity, host, broker, own=not settings.certificate)
        membership = Membership(public.url, identity, roster, broker, coordinator, renewal, clock)
        workers = {member.id for member in roster.members(workers=True)}
        store.finish_migration(lambda: workers)
        _take_up_interrupted(farm, workers)
        yield Server(home, public, broker.public, farm, membership, own_url, listener)


def _take_up_interrupted(farm: DirectFarm, ours: set[str]) -> None:
    """Resumes the farm's own runs. A local or an imported run has none of its workers."""
    for summary in farm.runs():
        if summary.state is RunState.INTERRUPTED:
            run = farm.store.run(summary.id)
            if ours & run.worker_ids:
                try:
                    farm.coordinator.resume(run, errors=False)
                except BadInput as error:
                    log.warning("cannot take up a run", extra={"run": run.id, "cause": str(error)})
