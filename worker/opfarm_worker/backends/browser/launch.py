"""Starts a browser at a URL, with no window, no driver and no traffic of its own, and ends it."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from opfarm_worker.backend import Unavailable
from opfarm_worker.backends.browser import profiles
from opfarm_worker.backends.browser.installs import Install

_QUIET = (
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-features=Translate,MediaRouter,OptimizationHints,SpareRendererForSitePerProcess",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",  # unseen, and nearly half of a start's work
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--password-store=basic",
    "--use-mock-keychain",
)
_COMPUTING = (
    "--headless",
    "--enable-gpu",  # or headless mode renders in software
    "--ignore-gpu-blocklist",
    "--disable-gpu-rasterization",  # or it compiles shaders to paint a window that nobody sees
    "--enable-unsafe-swiftshader",
    "--enable-unsafe-webgpu",
    "--enable-webgpu-developer-features",  # for the adapter's full name
    "--enable-features=WebMachineLearningNeuralNetwork",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-dev-shm-usage",  # a container's is too small for a large tensor
)
_LISTS = ("--enable-features=", "--disable-features=")


def flags(install: Install) -> list[str]:
    """Chromium heeds the last of a repeated flag, so the user's come last and lists are joined."""
    if install.name == "firefox":
        return ["--headless", "--no-remote"]
    chosen = [*_QUIET, *_COMPUTING]
    if sys.platform == "linux":
        if not os.environ.get("DISPLAY"):
            chosen.append("--use-angle=gl-egl")  # the default reaches the GPU only through X11
        if os.geteuid() == 0:
            chosen.append("--no-sandbox")  # Chromium refuses to start as root with one
    chosen += install.flags
    lists = [
        prefix + ",".join(flag.removeprefix(prefix) for flag in chosen if flag.startswith(prefix))
        for prefix in _LISTS
    ]
    return [flag for flag in chosen if not flag.startswith(_LISTS)] + lists


class Browser:
    """It stays in this process's group, so whoever kills the child kills the browser too."""

    def __init__(self, install: Install, url: str) -> None:
        self._folder = folder = profiles.create(install)
        profile = folder / "profile"
        profile.mkdir()
        if install.name == "firefox":
            shutil.copyfile(Path(__file__).with_name("firefox-prefs.js"), profile / "user.js")
            place = ["--profile", str(profile)]
        else:
            place = [f"--user-data-dir={profile}"]
        # Chromium puts a socket in TMPDIR. On macOS, this folder's path leaves no room for a socket's.
        scratch = {"TMPDIR": str(folder)} if sys.platform == "linux" else {}
        try:
            with (folder / "output").open("wb") as output:
                self._process = subprocess.Popen(
                    [str(install.path), *flags(install), *place, url],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=os.environ | scratch | {"MOZ_CRASHREPORTER_DISABLE": "1"},
                )
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise Unavailable(f"cannot start {install.path}: {error.strerror}") from None

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def last_output(self) -> str:
        lines = (self._folder / "output").read_text(encoding="utf-8", errors="replace").splitlines()
        return "\n".join(line for line in lines if "dbus" not in line)[-600:].strip()

    def close(self) -> None:
        family: list[psutil.Process] = []
        if self.status is None:
            with contextlib.suppress(psutil.Error):
                family = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
