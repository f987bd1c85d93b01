"""Runs the real `opfarm` command, in a home of the test's own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import platformdirs
import psutil

from tests.support import forked
from tests.support.needs import HEARTBEAT_SECONDS, ROOT

OPFARM = str(Path(sys.executable).with_name("opfarm"))
LIBRARY_CACHE = platformdirs.user_cache_path("opfarm-tests") / "libraries"
"""Shared by all homes, so that each version is fetched once on a machine."""


def eventually(condition, what, seconds=120):
    """Polls until the condition gives something true, and returns that. The bound only ends a hung test."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(min(0.5, 0.02 + waited / 10))
    return value


def install_plugin(folder, name, target):
    """What pip would leave for a package with one backend."""
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[opfarm.backends]\n{name} = {target}\n")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Background:
    """A command that keeps running. Its output goes to files."""

    def __init__(self, home, command):
        number = len(home.started)
        self._out, self._err = (home.folder / f"{number}.{name}" for name in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            start = forked.Forked if home.forks else partial(subprocess.Popen, stdin=subprocess.DEVNULL)
            self.process = start(command, env=home.env, cwd=home.folder, stdout=out, stderr=err)
        self._seen = set()

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                self._seen.update(psutil.Process(self.process.pid).children(recursive=True))
        return [process for process in self._seen if process.is_running()]

    def kill(self):
        """kill -9 of this one process. What it started is remembered, for `end`."""
        self.descendants()
        self.process.kill()
        self.process.wait()

    def end(self):
        self.kill()
        for process in self.descendants():
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Home:
    """Its plugin folder holds the backend of backends/planted.py, whose variants run only when named.

    With `cold`, or a `prefix`, each command is the installed program from its first import to its last
    clean-up. Otherwise it starts as forked.py says.
    """

    def __init__(self, folder, *, cold=False):
        self.cold = cold
        self.folder = folder
        self.path, self.plugins, self.planted = (folder / name for name in ("home", "plugins", "planted"))
        self.planted.mkdir(parents=True)
        install_plugin(self.plugins, "planted", "tests.support.backends.planted:BACKEND")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("OPFARM_")} | {
            "OPFARM_TEST_HEARTBEAT": str(HEARTBEAT_SECONDS),
            "OPFARM_HOME": str(self.path),
            "OPFARM_BROWSER": "none",  # browsers.py has the settings for a test that wants one
            "OPFARM_LIBRARY_CACHE": str(LIBRARY_CACHE),
            "PLANTED": str(self.planted),
            "PYTHONPATH": os.pathsep.join(
                filter(None, (str(self.plugins), str(ROOT), os.getenv("PYTHONPATH")))
            ),
        }
        self.prefix = []
        self.started = []

    @property
    def forks(self):
        return not (self.cold or self.prefix) and forked.can_fork(self.env)

    def __call__(self, *arguments, status=0):
        run = forked.run if self.forks else partial(subprocess.run, capture_output=True, text=True)
        done = run(self._command(arguments), env=self.env, cwd=self.folder, timeout=400)
        assert status is None or done.returncode == status, (
            f"{arguments}:\n{done.stdout[-2000:]}\n{done.stderr}"
        )
        assert "Traceback" not in done.stderr or done.returncode != 2
        return done

    def start(self, *arguments):
        self.started.append(background := Background(self, self._command(arguments)))
        return background

    def report(self, *arguments):
        return json.loads(self("report", "--format", "json", *arguments).stdout)

    def statuses(self, *arguments):
        """By case id, for a run with one target."""
        results = self.report(*arguments)["results"]
        assert len({result["case"] for result in results}) == len(results)
        return {result["case"]: result["status"] for result in results}

    def close(self):
        for background in self.started:
            background.end()

    def _command(self, arguments):
        return [*self.prefix, OPFARM, *map(str, arguments)]
