"""The version of opfarm that measures on this machine."""

from functools import cache
from importlib import metadata


def measuring_version() -> str:
    """After an upgrade under a running worker, its backends' processes run other code than it does."""
    running, installed = _running(), _installed()
    return running if installed == running else f"{running} with {installed} installed"


@cache
def _running() -> str:
    return _installed()


def _installed() -> str:
    try:
        return metadata.version("opfarm") or "none"
    except (metadata.PackageNotFoundError, KeyError):  # An installer is replacing it.
        return "none"
