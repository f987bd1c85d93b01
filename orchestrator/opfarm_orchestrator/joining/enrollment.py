"""This machine's side of joining a farm: as a worker, or as a person's login."""

import logging
import re
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from opfarm_orchestrator.access import logins
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.records import (
    Admission,
    Application,
    Member,
    SavedLogin,
    SavedWorker,
    Welcome,
)
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import broker_password
from opfarm_orchestrator.joining.upkeep import Upkeep
from opfarm_orchestrator.logs import NOTES
from opfarm_orchestrator.planning.targets import Machine, require_offers
from opfarm_orchestrator.protocol import checked
from opfarm_suites.errors import BadInput
from opfarm_worker import machine
from opfarm_worker.environments.cache import EnvironmentCache
from opfarm_worker.link import transport
from opfarm_worker.link.claims import Claims, Copied
from opfarm_worker.link.https import Connection, HttpsUplink, Login, cause_of
from opfarm_worker.link.tensor_cache import TensorCache, chosen_bound
from opfarm_worker.protocol.environments import Permission
from opfarm_worker.protocol.inventory import OPFARM_VERSION, Inventory
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.protocol.uplink import Dismissed, Outdated, Unreachable
from opfarm_worker.service.installs import Owner
from opfarm_worker.service.slot_count import default_slots
from opfarm_worker.service.survey import limited, survey
from opfarm_worker.service.worker import Worker

log = logging.getLogger(__name__)
notes = logging.getLogger(NOTES)

T = TypeVar("T")

_RESERVED = ("id", "worker", "backend", "variant", "spec", "device", "guest", OPFARM_VERSION)


def parse_tags(texts: Sequence[str]) -> dict[str, str]:
    tags = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))
        if not re.fullmatch(r"[\w.-]{1,64}", key) or not 0 < len(value) <= 200:
            raise BadInput(
                f"--tag {text!r} is not KEY=VALUE, with a word as the key and at most 200 characters"
            )
        if key.casefold() in _RESERVED:
            raise BadInput(f"--tag {text!r}: --on already gives {key} another meaning. Choose another key.")
        tags[key] = value
    return tags


def log_in(home: Path, invite: str, name: str | None) -> tuple[Member, str]:
    login = logins.login_from(Code.decode(invite, "invite"))
    with closing(Connection(login, timeout=30)) as api:
        if api.ask(Welcome, "GET", "/join").role is Role.WORKER:
            raise BadInput(
                "that invite is a worker's: use `opfarm join`. Or ask for `opfarm invite --role operator`."
            )
        member, login = _apply(api, login, name, None)
    logins.save(home / logins.LOGIN_FILE, SavedLogin(login=login))
    return member, login.url


def join(
    home: Path,
    invite: str,
    name: str | None,
    backends: Sequence[str],
    tags: dict[str, str],
    slots: int | None,
    allows: Sequence[Permission] | None = None,
) -> tuple[SavedWorker, Inventory]:
    """Everything is checked before the invite is spent.

    A worker of this farm keeps its identity. A copy of its home gets a new one, with the same settings.
    """
    login = logins.login_from(Code.decode(invite, "invite"))
    old = logins.load(home / logins.WORKER_FILE, SavedWorker)
    # The old secret goes only to the farm that issued it, though that farm may have moved.
    kept = None
    if old and logins.same_farm(old.login, login):
        again = old.model_copy(update={"login": login.model_copy(update={"secret": old.login.secret})})
        if _still_member(again.login):
            backends, tags, slots = backends or old.backends, tags or old.tags, slots or old.slots
            allows = old.allows if allows is None else allows
            kept = None if _is_copy(home, again, name) else again
            if kept is None:
                notes.info("This home is a copy of %s's, so it joins as a new worker.", old.name)
    if kept:
        worker_id, name, login, inventory = kept.id, kept.name, kept.login, _offered(backends, tags)
    else:
        with closing(Connection(login, timeout=30)) as api:
            welcome = api.ask(Welcome, "GET", "/join")
            if welcome.role is not Role.WORKER:
                raise BadInput(f"that invite is for the role {welcome.role}: use `opfarm login`")
            _check_port(welcome.broker)
            inventory = _offered(backends, tags)
            member, login = _apply(api, login, name, inventory)
        worker_id, name = member.id, member.name
        Claims(home, worker_id, name).save()
    saved = SavedWorker(
        login=login,
        id=worker_id,
        name=name,
        backends=tuple(backends),
        tags=tags,
        slots=slots,
        allows=tuple(allows or ()),
    )
    logins.save(home / logins.WORKER_FILE, saved)
    return saved, inventory


def enrolled(home: Path) -> SavedWorker:
    if saved := logins.load(home / logins.WORKER_FILE, SavedWorker):
        return saved
    raise BadInput(
        f"{home} has not joined a farm. Get an invite with `opfarm invite`, then `opfarm join INVITE`."
    )


def allow(home: Path, allows: Sequence[Permission]) -> None:
    """Replaces what this home's worker allows. One that is running reads it from the file."""
    logins.save(home / logins.WORKER_FILE, enrolled(home).model_copy(update={"allows": tuple(allows)}))


def work(home: Path, saved: SavedWorker, inventory: Inventory | None = None) -> bool:
    """Until Ctrl-C or SIGTERM, or until the farm sends this worker away. True asks for a restart."""
    with closing(HttpsUplink(saved.login, Claims(home, saved.id, saved.name))) as uplink:
        upkeep = Upkeep(home, uplink, partial(_allowed, home, saved.id))
        try:
            _work(home, saved, inventory, uplink, upkeep)
        except Outdated as refusal:
            upkeep.await_upgrade(refusal)
    return upkeep.restart


def _work(
    home: Path, saved: SavedWorker, inventory: Inventory | None, uplink: HttpsUplink, upkeep: Upkeep
) -> None:
    only = [Spec.parse(text) for text in saved.backends]
    resurvey = partial(survey, only, saved.tags)
    owner = Owner(EnvironmentCache.of_home(home), partial(_allowed, home, saved.id), only)
    bound = chosen_bound()
    broker = _patiently(partial(_broker, saved.login))
    _patiently(uplink.claim)  # Before the broker is used, or a copy would take the original's jobs.
    inventory = inventory or resurvey()
    slots = saved.slots or default_slots()
    spool = home / "spool" / saved.id
    worker = Worker(
        saved.id,
        uplink,
        broker,
        inventory,
        slots=slots,
        blobs=home / "blobs",
        tensors=TensorCache(home / "tensor-cache", uplink.tensors, bound),
        spool=spool,
        resurvey=resurvey,
        owner=owner,
    )
    try:
        worker.start()
        targets = [target.spec for target in Machine(saved.id, saved.name, inventory).targets()]
        log.info("working", extra={"worker": saved.name, "farm": saved.login.url, "targets": targets})
        for backend, reason in inventory.unavailable.items():
            log.info("not available", extra={"backend": backend, "cause": reason})
        with upkeep.beside(worker.end):
            worker.wait()
    finally:
        worker.stop()


def _allowed(home: Path, worker_id: str) -> tuple[Permission, ...]:
    """Nothing is allowed while the file is gone, damaged, or another worker's."""
    try:
        saved = enrolled(home)
    except BadInput:
        return ()
    return saved.allows if saved.id == worker_id else ()


def _is_copy(home: Path, saved: SavedWorker, name: str | None) -> bool:
    """`name` is the one that its owner now asks for."""
    claims = Claims(home, saved.id, saved.name)
    if name not in (None, saved.name):
        if claims.moved or claims.refused:
            return True
        raise BadInput(
            f"this home is already the worker {saved.name}. To rename it, remove it first. "
            f"If it is a copy of that worker's home, delete {home / logins.WORKER_FILE} and join again."
        )
    try:
        with closing(HttpsUplink(saved.login, claims)) as uplink:
            uplink.claim(working=False)
    except Copied:
        return True
    return False


def _check_port(broker: transport.BrokerAccess) -> None:
    try:
        socket.create_connection((broker.host, broker.port), timeout=5).close()
    except OSError as error:
        raise Unreachable(
            f"the farm's API answers, but not its broker at {broker.host} port {broker.port}: "
            f"{cause_of(error)}. Open that port and try again: the invite is not spent."
        ) from None


def _offered(backends: Sequence[str], tags: dict[str, str]) -> Inventory:
    specs = [Spec.parse(text) for text in backends]
    if fussy := next((spec for spec in specs if spec.options or spec.version), None):
        raise BadInput(f"--backend {fussy}: a worker offers NAME[:VARIANT]. Runs choose the rest.")
    if specs:
        whole = survey([Spec(spec.name) for spec in specs], tags)
        require_offers(specs, [Machine("", "this machine", whole)])
        return limited(whole, specs)
    return survey(tags=tags)


def _apply(
    api: Connection, login: Login, name: str | None, inventory: Inventory | None
) -> tuple[Member, Login]:
    wanted = machine.hostname() if name is None else name
    application = checked(Application, name=wanted, insist=name is not None, inventory=inventory)
    admission = api.ask(Admission, "POST", "/join", application)
    return admission.member, login.model_copy(update={"secret": Code.decode(admission.token, "token").secret})


def _broker(login: Login) -> transport.BrokerAccess:
    with closing(Connection(login, timeout=10)) as api:
        access = api.ask(transport.BrokerAccess, "GET", "/worker/broker")
    return access.model_copy(update={"password": broker_password(login.secret)})


def _still_member(login: Login) -> bool:
    try:
        _broker(login)
    except Dismissed:
        return False
    return True


def _patiently(request: Callable[[], T]) -> T:
    """After a reboot, the network or the coordinator may come up later than this worker."""
    said = ""
    while True:
        try:
            return request()
        except Unreachable as error:
            if str(error) != said:
                log.warning("waiting for the coordinator", extra={"cause": (said := str(error))})
            time.sleep(2)
