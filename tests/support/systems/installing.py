"""What every emulated system needs: opfarm's dependencies as its own wheels, and a way to fetch things."""

import hashlib
import platform
import subprocess
import sys
import tomllib

import pytest
from uv import find_uv_bin

from tests.support.needs import ROOT, lacks
from tests.support.wheels import cached

_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
_PINS = ROOT / "requirements-dev.txt"


def need_x86_linux():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("other systems are emulated only on x86-64 Linux")


def fetch(what, *command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    if done.returncode:
        lacks(f"{what}: {done.stderr[-1000:]}")


def search_path(home, target, version):
    """The PYTHONPATH of a home on that system, as a list: its plugins, the checkout and the dependencies.

    `target` is uv's name for the platform. uv reads markers for it, where pip would read them for this one.
    """
    requirements = _PROJECT["project"]["dependencies"]

    def install(folder):
        fetch(
            f"opfarm's dependencies for {target}",
            *(find_uv_bin(), "pip", "install", "--only-binary=:all:", "--python", sys.executable),
            *("--python-platform", target, "--python-version", version, "--constraints", _PINS),
            *("--target", folder, *requirements),
        )
        (metadata := folder / "opfarm.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: opfarm\nVersion: {_PROJECT['project']['version']}\n")

    digest = hashlib.sha256(repr((requirements, _PROJECT["project"]["version"], _PINS.read_text())).encode())
    dependencies = cached(f"dependencies-{target}-{version}-{digest.hexdigest()[:12]}", install)
    packages = _PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    return [home.plugins, ROOT, *((ROOT / package).parent for package in packages), dependencies]


def keep_bytecode(home):
    """Compiling what a process imports is most of its start, and slow under an emulator."""
    home.env.pop("PYTHONDONTWRITEBYTECODE", None)
