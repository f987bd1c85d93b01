"""What a test needs from outside the checkout, and what happens when that is absent."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEARTBEAT_SECONDS = 2.5
"""For the commands that tests start. With less, a busy machine would lose its workers."""


def lacks(what):
    """Skip visibly. CI installs everything, so there a lack is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def program(*names, package):
    for name in names:
        if path := shutil.which(name):
            return path
    return lacks(f"{names[0]} (Debian package {package})")


def outside_data(name):
    """Public test data that is not ours to commit. OPFARM_TEST_DATA names its folder."""
    path = Path(os.environ.get("OPFARM_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        lacks(f"the test data {name}, in the folder that OPFARM_TEST_DATA names")
    return path
