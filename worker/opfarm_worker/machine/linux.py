"""Facts about a Linux machine."""

import platform

from opfarm_worker.machine.reading import fields, file_text, output


def facts() -> dict[str, str]:
    return {
        "os_version": distribution(file_text("/etc/os-release") or file_text("/usr/lib/os-release")),
        "kernel_version": platform.release(),
        # On arm64 the kernel gives only part numbers, and lscpu knows their names.
        "cpu": processor(file_text("/proc/cpuinfo")) or processor(output("lscpu")),
    }


def distribution(os_release: str) -> str:
    """Such as `ubuntu 24.04`, from os-release(5). A rolling distribution has no version."""
    values = {name: value.strip("\"'") for name, value in fields(os_release, "=")}
    version = values.get("VERSION_ID") or values.get("VERSION_CODENAME", "")
    return f"{values.get('ID', '')} {version}".strip()


def processor(listing: str) -> str:
    """The model in /proc/cpuinfo or lscpu's output; each kind of core once, where they differ."""
    models = (value for name, value in fields(listing, ":") if name.lower() == "model name")
    return " + ".join(dict.fromkeys(model for model in models if model not in ("", "-")))
