"""A home whose commands run in Debian's ARM64 Python, under QEMU's user mode."""

import os
import signal
import subprocess

from tests.support.homes import Home
from tests.support.needs import program
from tests.support.systems.installing import fetch, keep_bytecode, need_x86_linux, search_path
from tests.support.wheels import cached

_LAUNCHER = """#!/bin/sh
exec qemu-aarch64-static -L "${0%/usr/bin/*}" -0 "$0" "${0%/*}/python3" "$@"
"""
"""It is `sys.executable` too, so that opfarm can start its children where the kernel knows no emulator."""
_APT_SETTINGS = """
APT::Architecture "arm64";
#clear APT::Architectures;
#clear APT::Update;
Dir::State "{state}";
Dir::State::status "/dev/null";
Dir::Cache "{state}";
"""
"""The machine's sources, but a state of its own: it needs no root, and dpkg learns of no new architecture."""


class Arm64Home(Home):
    def __init__(self, folder):
        need_x86_linux()
        super().__init__(folder)
        program("qemu-aarch64-static", package="qemu-user-static")
        programs = cached("arm64-python", _unpack_python) / "usr" / "bin"
        version = (programs / "python3").readlink().name.removeprefix("python")
        path = search_path(self, "aarch64-manylinux_2_28", version)
        self.env["PYTHONPATH"] = os.pathsep.join(map(str, path))
        keep_bytecode(self)
        self.prefix = [programs / "python"]

    def kill(self, pid):
        os.kill(pid, signal.SIGKILL)


def _unpack_python(root):
    state = root.with_name("apt")
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True)
    (settings := state / "apt.conf").write_text(_APT_SETTINGS.format(state=state))
    apt = (program("apt-get", package="apt"), "--config-file", settings, "--yes")
    subprocess.run([*apt, "update"], capture_output=True)  # A source that has no ARM64 may fail.
    packages = ("--download-only", "--no-install-recommends", "python3", "libstdc++6")
    fetch("Debian's Python for ARM64", *apt, "install", *packages)
    for package in state.glob("archives/*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    if not (root / "lib").exists():  # From Debian 13 on, all is under /usr.
        (root / "lib").symlink_to("usr/lib")
    (launcher := root / "usr" / "bin" / "python").write_text(_LAUNCHER)
    launcher.chmod(0o755)
