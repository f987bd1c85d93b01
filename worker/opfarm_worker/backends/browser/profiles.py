"""Throw-away browser profiles. A folder's name says which process owns it, so orphans can be found."""

import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path

import psutil

from opfarm_worker.backends.browser.installs import Install


def create(install: Install) -> Path:
    root = _root(install)
    _remove_orphans(root)
    return Path(tempfile.mkdtemp(prefix=f"opfarm-browser-{os.getpid()}-", dir=root))


def _root(install: Install) -> Path:
    # A snap has a /tmp of its own, and Ubuntu's /usr/bin/firefox is a script that starts one.
    if install.key == install.name and Path("/snap/bin", install.name).exists():
        common = Path.home() / "snap" / install.name / "common"
        common.mkdir(parents=True, exist_ok=True)
        return common
    return Path(tempfile.gettempdir())


def _remove_orphans(root: Path) -> None:
    for folder in root.glob("opfarm-browser-*"):
        with contextlib.suppress(OverflowError):
            owner = re.match(r"opfarm-browser-(\d+)-", folder.name)
            if owner and not psutil.pid_exists(int(owner[1])):
                shutil.rmtree(folder, ignore_errors=True)
