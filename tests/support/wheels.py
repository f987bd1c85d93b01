"""Python packages that the tests' environment lacks, for a test to put on a command's PYTHONPATH."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from tests.support import needs


def cached(name, make):
    """The folder of that name, which `make` creates at the path that it is given, once on a machine."""
    cache = platformdirs.user_cache_path("opfarm-tests", ensure_exists=True)
    folder = cache / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                make(unfinished := Path(scratch, "unfinished"))
                unfinished.rename(folder)
    return folder


def installed(requirement, *, dependencies=False):
    """A folder with that package. It is fetched once on a machine.

    With `dependencies` it also holds those that this environment lacks, so numpy stays the environment's.
    """

    def install(target):
        packages = _lacking(requirement) if dependencies else []
        _pip(requirement, "--no-deps", "--no-compile", "--target", target, *packages)

    name = requirement.replace("==", "-") + ("-with-dependencies" if dependencies else "")
    return cached(f"{name}-{sys.implementation.cache_tag}", install)


def _lacking(requirement):
    report = json.loads(_pip(requirement, "--dry-run", "--report", "-"))
    return ["{name}=={version}".format(**package["metadata"]) for package in report["install"]]


def _pip(requirement, *arguments):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:"]
    done = subprocess.run([*command, requirement, *arguments], capture_output=True)
    if done.returncode:
        needs.lacks(f"{requirement} from pip")
    return done.stdout
