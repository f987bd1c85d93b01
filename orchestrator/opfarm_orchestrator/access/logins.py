"""The client's side of trust: from a code to a login, and the login that this home keeps."""

from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import ValidationError

from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.access.records import Health, SavedLogin
from opfarm_suites.errors import BadInput
from opfarm_worker.link.https import Login, cause_of
from opfarm_worker.link.trust import fingerprint
from opfarm_worker.machine.environment import setting
from opfarm_worker.machine.private_files import write_private
from opfarm_worker.protocol.uplink import Unreachable

S = TypeVar("S", bound=SavedLogin)

LOGIN_FILE = "login.json"
WORKER_FILE = "worker.json"


def login_from(code: Code) -> Login:
    """Fetches the farm's certificate and holds it against the fingerprint. No secret is sent for that."""
    try:
        response = httpx.get(f"{code.url}/healthz", verify=False, trust_env=False, timeout=5)
        trust_pem = Health.model_validate_json(response.content).certificate
    except httpx.TransportError as error:
        address = urlsplit(code.url)
        raise Unreachable(
            f"cannot reach the farm's API at {address.hostname} port {address.port}: {cause_of(error)}."
        ) from None
    except ValidationError:
        raise BadInput(f"what answers at {code.url} is not an opfarm coordinator") from None
    if fingerprint(trust_pem) != code.fingerprint:
        raise BadInput(
            f"the certificate of {code.url} is not the one that the {code.kind} names, so nothing was sent. "
            "Either the farm has a new certificate, or something else is answering in its place."
        )
    return Login(url=code.url, trust_pem=trust_pem, secret=code.secret)


def current_login(home: Path) -> Login | None:
    if token := setting("OPFARM_TOKEN"):
        try:
            code = Code.decode(token.strip(), "token")
        except BadInput as error:
            raise BadInput(f"OPFARM_TOKEN: {error}") from None
        return login_from(code)
    saved = load(home / LOGIN_FILE, SavedLogin)
    return saved.login if saved else None


def same_farm(old: Login, new: Login) -> bool:
    """A farm with its own authority is known by that, wherever it moves. Another needs its address too."""
    if old.trust_pem != new.trust_pem:
        return False
    if old.url == new.url:
        return True
    # Every command imports this module, and few need to load `cryptography`.
    from opfarm_orchestrator.access.authority import is_made_for_one_farm

    return is_made_for_one_farm(old.trust_pem)


def save(path: Path, state: SavedLogin) -> None:
    """A credential for another farm is set aside, not lost."""
    if (old := load(path, type(state))) and not same_farm(old.login, state.login):
        write_private(path.with_suffix(".previous.json"), path.read_bytes())
    write_private(path, state.model_dump_json(indent=2).encode())


def load(path: Path, kind: type[S]) -> S | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            raise BadInput(f"{path} was written by a newer opfarm. Upgrade opfarm.") from None
        raise BadInput(f"{path} is damaged. Move it away, and use a new invite.") from None
