"""Facts about a Mac."""

import platform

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


def version(sw_vers: str) -> str:
    """Such as `13.3`, or `13.4.1 (c)` with a Rapid Security Response."""
    values = dict(fields(sw_vers, ":"))
    return f"{values.get('ProductVersion', '')} {values.get('ProductVersionExtra', '')}".strip()
