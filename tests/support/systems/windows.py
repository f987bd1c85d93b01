"""A home whose commands run in real Windows CPython, under Wine. What Wine lacks is filled in here."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import psutil

from tests.support import conda_forge
from tests.support.homes import Home
from tests.support.needs import program
from tests.support.systems.installing import keep_bytecode, need_x86_linux, search_path
from tests.support.wheels import cached

VERSION = "3.11"
_GAPS = Path(__file__).with_name("wine_gaps")
_SETTINGS = {
    "WINEDEBUG": "-all",
    "DISPLAY": "",
    # Without the first two, Wine offers to download Mono and Gecko. The third would add to the user's menus.
    # Wine's C library lacks functions that numpy calls, so Microsoft's, which is beside Python, comes first.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b",
}
_THROUGH_PIPES = '{ "$@" 2>&1 >&3 3>&- | cat >&2; } 3>&1 | cat'
"""Under Wine, Python cannot start with a file for a standard stream."""


class WindowsHome(Home):
    def __init__(self, folder):
        need_x86_linux()
        super().__init__(folder)
        self._wine = program("wine", package="wine")
        release = subprocess.check_output([self._wine, "--version"], env=os.environ | _SETTINGS, text=True)
        prefix = cached(release.split()[0], self._make_prefix)
        python = cached(f"windows-python-{VERSION}", _install_python)
        path = [_GAPS, *search_path(self, "x86_64-pc-windows-msvc", VERSION)]
        self.env |= _SETTINGS | {
            "WINEPREFIX": str(prefix),
            "WINEPATH": _as_windows(python, python / "Library" / "bin"),
            "PYTHONPATH": _as_windows(*path),
            **{
                name: _as_windows(self.env[name])
                for name in ("OPFARM_HOME", "OPFARM_LIBRARY_CACHE", "PLANTED")
            },
        }
        keep_bytecode(self)
        self.prefix = ["bash", "-o", "pipefail", "-c", _THROUGH_PIPES, "-", self._wine, python / "python.exe"]

    def kill(self, pid):
        """Ends one process outright, by the id that Windows has for it."""
        command = [self._wine, "taskkill", "/f", "/pid", str(pid)]
        subprocess.run(command, env=self.env, check=True, capture_output=True)

    def processes(self):
        """Each Python of this home, as Linux sees it. Wine leaves none of them a child of its parent."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.name() == "python.exe" and process.environ().get("PLANTED") == self.env["PLANTED"]:
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        super().close()

    def _make_prefix(self, prefix):
        linker = program("x86_64-w64-mingw32-ld", package="binutils-mingw-w64-x86-64")
        options = {"env": os.environ | _SETTINGS | {"WINEPREFIX": str(prefix)}, "check": True}
        subprocess.run([self._wine, "winecfg", "-v", "win10"], **options)
        subprocess.run([program("wineserver", package="wine"), "--wait"], **options)
        library = prefix / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
        if not library.exists():
            definition = _GAPS / "bcryptprimitives.def"
            subprocess.run([linker, "--shared", "--entry=0", "-o", library, definition], check=True)


def _install_python(folder):
    conda_forge.create(folder, f"python={VERSION}", "--platform=win-64")


def _as_windows(*paths):
    """Wine shows the whole machine as the drive Z."""
    return ";".join(str(PureWindowsPath("Z:", path)) for path in paths)
