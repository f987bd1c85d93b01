"""What each of this machine's browsers can do. Asking starts the browser, so answers are kept on disk.

An answer holds until the browser's file, its flags or its display's variables change, or the machine
restarts.
"""

import hashlib
import os
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from opfarm_suites.errors import OpfarmError
from opfarm_suites.record import Record
from opfarm_worker.backends.browser import installs, launch
from opfarm_worker.backends.browser.conversation import Conversation, PageError
from opfarm_worker.backends.browser.installs import Install
from opfarm_worker.backends.browser.tab import Tab, TabDied
from opfarm_worker.browser.facts import Api, Facts
from opfarm_worker.browser.site import PAGE, Site
from opfarm_worker.machine.home import home_path
from opfarm_worker.machine.private_files import make_private_folder, write_private

_TIMEOUT = 45.0
_RETRY_SECONDS = 300.0
"""How long a browser that failed is left alone."""
_CLOCK_SLACK = 60.0
"""The boot time is computed from the clock, and moves when the clock is corrected."""
_ENVIRONMENT = ("DISPLAY", "WAYLAND_DISPLAY", "VK_", "MESA_", "LIBGL_", "__EGL_", "__NV_", "DRI_PRIME")


class _Finding(Record):
    booted: float
    made: float
    facts: Facts | None = None
    trouble: str = ""

    @property
    def fresh(self) -> bool:
        same_boot = abs(self.booted - psutil.boot_time()) < _CLOCK_SLACK
        return same_boot and (self.facts is not None or time.time() - self.made < _RETRY_SECONDS)


def browsers() -> tuple[dict[Install, Facts], dict[str, str]]:
    """The browsers that work, and by name what is wrong with the others."""
    findings = {install: _finding(install) for install in installs.find()}
    working = {install: finding.facts for install, finding in findings.items() if finding.facts}
    return working, {
        install.name: finding.trouble for install, finding in findings.items() if finding.trouble
    }


def forget() -> None:
    for path in _folder().glob("*.json"):
        with suppress(OSError):  # on Windows, another child may be reading it
            path.unlink()


def _folder() -> Path:
    return home_path() / "browsers"


def _finding(install: Install) -> _Finding:
    path = _folder() / f"{install.name}-{_identity(install)}.json"
    make_private_folder(path.parent)
    with FileLock(path.with_name(f"{install.key}.lock")):
        with suppress(OSError, ValueError):
            if (kept := _Finding.model_validate_json(path.read_bytes())).fresh:
                return kept
        finding = _ask(install)
        write_private(path, finding.model_dump_json().encode())
        return finding


def _identity(install: Install) -> str:
    file = install.path.stat()
    environment = sorted(item for item in os.environ.items() if item[0].startswith(_ENVIRONMENT))
    parts = (install.path, file.st_size, file.st_mtime_ns, launch.flags(install), environment)
    return hashlib.sha256(ascii(parts).encode() + (PAGE / "apis.js").read_bytes()).hexdigest()[:16]


def _ask(install: Install) -> _Finding:
    facts, trouble = None, ""
    with closing(Site()) as site, closing(Tab(install, site)) as tab:
        try:
            conversation = Conversation(site, tab)
            conversation.send({"kind": "facts", "apis": list(Api)})
            facts = conversation.receive(_TIMEOUT)[0].facts
        except (OpfarmError, PageError, TabDied) as error:
            trouble = f"{install.name} does not work: {error}"
    return _Finding(booted=psutil.boot_time(), made=time.time(), facts=facts, trouble=trouble)
