"""Other versions of Python packages, for a test to put on a command's PYTHONPATH."""

import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from tests.support import needs


def installed(requirement):
    """A folder with that package, without its dependencies. It is fetched once on a machine."""
    cache = platformdirs.user_cache_path("opfarm-tests", ensure_exists=True)
    folder = cache / f"{requirement.replace('==', '-')}-{sys.implementation.cache_tag}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                target = Path(scratch, "packages")
                pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary", ":all:"]
                if subprocess.run([*pip, "--target", target, requirement], capture_output=True).returncode:
                    needs.lacks(f"{requirement} from pip")
                target.rename(folder)
    return folder
