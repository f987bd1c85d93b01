import gzip
import shutil
from contextlib import closing

import pytest

from opfarm_results.store import Store


@pytest.fixture
def folder(request, tmp_path):
    """A copy of the module's RELEASED, since opening a database may migrate it. Large files are unzipped."""
    released = request.module.RELEASED
    folder = shutil.copytree(released, tmp_path / released.name)
    for packed in list(folder.rglob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return folder


@pytest.fixture
def store(folder):
    with closing(Store(folder / "home")) as store:
        yield store
