"""Installs a farm's own opfarm on this machine, and then joins the farm or logs in to it.

    python3 install.py INVITE [FLAG OF join OR login]...

It runs where opfarm is absent, so it uses only the standard library. It keeps to the syntax of Python 3.6,
so that an old Python can still say what is wrong.
"""

import base64
import hashlib
import http.client
import json
import os
import shlex
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
from contextlib import closing
from email.message import Message
from pathlib import Path

_PARTIAL_CHAIN = 0x80000  # ssl.VERIFY_X509_PARTIAL_CHAIN: an operator's chain may end at an intermediate
_IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 11))"
_HAS_ONNXRUNTIME = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('onnxruntime'))"
_OTHER_PYTHONS = [f"python3.{minor}" for minor in range(11, 20)]
_GET_PYTHON = {
    "darwin": "    brew install python@3.13",
    "win32": "    winget install Python.Python.3.13",
    "linux": "    Debian 12+, Ubuntu 24.04+   sudo apt-get install python3 python3-venv\n"
    "    Ubuntu 22.04                sudo apt-get install python3.11 python3.11-venv\n"
    "    Fedora, RHEL                sudo dnf install python3.12",
}


class Failure(Exception):
    """The message names the cause and the next step."""


class Farm:
    """Trusted by the fingerprint in the invite alone, and reached with no proxy, as opfarm does it."""

    def __init__(self, invite: str) -> None:
        payload = base64.urlsafe_b64decode(invite[len("opfarm-invite-") :] + "==")[:-4]
        url, fingerprint, self._secret = payload.decode().split(" ")
        self._address = url[len("https://") :]
        _, health = self._request("/healthz", ssl._create_unverified_context(), {})
        certificate = ssl.PEM_cert_to_DER_cert(json.loads(health)["certificate"])
        if hashlib.sha256(certificate).hexdigest() != fingerprint:
            raise Failure(f"the certificate of {url} is not the one that the invite names")
        self._tls = ssl.create_default_context(cadata=certificate)
        self._tls.verify_flags = ssl.VerifyFlags(_PARTIAL_CHAIN)

    def role(self) -> str:
        return str(json.loads(self._get("/api/v1/join")[1])["role"])

    def download_wheel(self, folder: Path) -> Path:
        headers, content = self._get("/api/v1/join/wheel")
        wheel = folder / Path(str(headers.get_filename())).name
        wheel.write_bytes(content)
        return wheel

    def _get(self, path: str) -> "tuple[Message, bytes]":
        return self._request(path, self._tls, {"Authorization": f"Bearer {self._secret}"})

    def _request(self, path: str, tls: ssl.SSLContext, headers: "dict[str, str]") -> "tuple[Message, bytes]":
        with closing(http.client.HTTPSConnection(self._address, timeout=60, context=tls)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            content = response.read()
        if response.status != 200:
            raise Failure(json.loads(content)["detail"])
        return response.headers, content


def find_home() -> Path:
    """The folder that opfarm itself will choose."""
    given = os.environ.get("OPFARM_HOME")
    if given is not None and not given.strip():
        raise Failure("OPFARM_HOME is set but empty. Give it a value, or unset it.")
    if given:
        return Path(given).expanduser().absolute()
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "opfarm")
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    data = Path(os.environ.get("XDG_DATA_HOME", "").strip())
    return (data if data.is_absolute() else Path.home() / usual) / "opfarm"


def find_python(scratch: Path) -> str:
    """One that can make opfarm's environment: this one, or else a newer one beside it."""
    found = [sys.executable, *filter(None, map(shutil.which, _OTHER_PYTHONS))]
    without_venv = None
    for python in found:
        if _works(python, _IS_RECENT, scratch):
            if _works(python, "import ensurepip, venv", scratch):
                return python
            without_venv = without_venv or python
    if without_venv:
        # Debian and Ubuntu are the systems that package it apart.
        name = (
            "python{}.{}".format(*sys.version_info) if without_venv == found[0] else Path(without_venv).name
        )
        problem, fix = f"{without_venv} lacks its venv module", f"    sudo apt-get install {name}-venv"
    else:
        problem = "this is Python {}.{}, and opfarm needs 3.11 or later".format(*sys.version_info)
        fix = _GET_PYTHON.get(sys.platform, _GET_PYTHON["linux"])
    raise Failure(f"{problem}. Run this, and paste the line again:\n{fix}")


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def install(farm: Farm, home: Path, scratch: Path) -> str:
    """Returns the path of the `opfarm` command."""
    venv = home / "venv"
    program = "Scripts/{}.exe" if sys.platform == "win32" else "bin/{}"
    python = str(venv / program.format("python"))
    if venv.exists() and is_locked(home / "work.lock"):
        # It would go on with half of each version.
        raise Failure(f"a worker is running in {home}. Stop it or its service, and paste the line again.")
    if not _works(python, f"import pip; {_IS_RECENT}", scratch):
        if venv.exists() and any(venv.iterdir()) and not (venv / "pyvenv.cfg").exists():
            raise Failure(f"{venv} is not a virtual environment. Move it away, or set OPFARM_HOME.")
        _run(f"make {venv}", find_python(scratch), "-I", "-m", "venv", "--clear", str(venv))
    wheel = farm.download_wheel(scratch)
    _note(f"Installing {wheel.name} and what it needs into {venv}. This may take a few minutes.")
    pip = (python, "-P", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    # What it needs comes first, so that a failure leaves an older opfarm whole.
    _run("install what opfarm needs", *pip, str(wheel))
    # pip skips a wheel whose version is installed, and two builds may share a number.
    _run("install opfarm", *pip, "--force-reinstall", "--no-deps", str(wheel))
    shutil.rmtree(str(home / "versions"), ignore_errors=True)  # What upgrades brought would hide it.
    # ONNX Runtime's wheels exclude one another, so one that the owner has chosen stays the only one.
    has_runtime = _works(python, _HAS_ONNXRUNTIME, scratch)
    for_models = f"{wheel}[{'onnx' if has_runtime else 'onnxruntime'}]"
    if subprocess.call(
        [*pip, "--only-binary", ":all:", for_models], stdin=subprocess.DEVNULL, stdout=sys.stderr
    ):
        _note("ONNX could not be installed, for the reason above. opfarm goes on without ONNX Runtime.")
    return str(venv / program.format("opfarm"))


def main(invite: str, *flags: str) -> int:
    farm = Farm(invite)
    is_worker = farm.role() == "worker"
    home = find_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        opfarm = install(farm, home.resolve(), Path(scratch))
    typed = "& '{}'".format(opfarm.replace("'", "''")) if sys.platform == "win32" else shlex.quote(opfarm)
    _note(f"opfarm is installed. Add its folder to PATH, or run it as: {typed}")
    if not is_worker:
        return subprocess.call([opfarm, "login", invite, *flags])
    # In two steps, so that the invite does not stay in the list of processes while the worker runs.
    status = subprocess.call([opfarm, "join", invite, "--no-work", *flags])
    if status or {"--no-work", "--help", "-h"} & set(flags):
        return status
    if sys.platform != "win32":
        os.execv(opfarm, [opfarm, "work"])
    # Ctrl-C reaches the worker too. On a KeyboardInterrupt here, it would be killed while it stops.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call([opfarm, "work"])


def _works(python: str, program: str, folder: Path) -> bool:
    try:
        return subprocess.call([python, "-c", program], cwd=str(folder), stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def _run(purpose: str, *command: str) -> None:
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        raise Failure(f"could not {purpose}, for the reason above. The invite is not spent.")


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (Failure, OSError) as error:
        _note(f"opfarm: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
