"""Facts about a Mac."""

import errno
import platform
import sys

from opfarm_worker.machine.reading import fields, output


def facts() -> dict[str, str]:
    return {
        # platform.mac_ver() says 10.16 for every later release in a Python built with an old SDK.
        "os_version": version(output("/usr/bin/sw_vers")) or platform.mac_ver()[0],
        "kernel_version": platform.release(),
        "cpu": output("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"),
    }


def local_name() -> str:
    """A Mac's host name follows the network that it is on, and would give a laptop new columns in each."""
    return output("/usr/sbin/scutil", "--get", "LocalHostName").strip()


def blocked_network(error: OSError) -> str | None:
    """Since macOS 15, a program without leave to use the local network is told that there is no route."""
    if sys.platform == "darwin" and error.errno == errno.EHOSTUNREACH:
        return (
            "there is no route to it. If it is up, macOS may be blocking this program: allow Python in "
            "System Settings, Privacy & Security, Local Network, or start opfarm from Terminal"
        )
    return None


def version(sw_vers: str) -> str:
    """Such as `13.3`, or `13.4.1 (c)` with a Rapid Security Response."""
    values = dict(fields(sw_vers, ":"))
    return f"{values.get('ProductVersion', '')} {values.get('ProductVersionExtra', '')}".strip()
