import hashlib
import stat
import sys

import numpy as np
import psutil
import pytest

from opfarm_suites.cases import shelf as shelves
from opfarm_suites.cases.shelf import CHUNK_BYTES, Lacking, Shelf, ShelfError
from opfarm_suites.errors import BadInput
from tests.support.tensors import damage, weights

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes or descriptors")


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf")


@pytest.mark.parametrize("count", [0, 100, CHUNK_BYTES])
def test_equal_elements_are_one_file_that_reads_back(shelf, count):
    array = weights(0, count)

    hashes = {shelf.put(each) for each in (array, array.astype(">f4"), array.reshape(4, count // 4))}

    assert hashes == {hashlib.sha256(array.tobytes()).hexdigest()} == {p.name for p in shelf.folder.iterdir()}
    data = shelf.read(*hashes)
    assert data.tobytes() == b"".join(shelf.chunks(*hashes)) == array.tobytes()
    assert not data.flags.writeable


@posix
def test_only_the_owner_can_read_a_tensor(shelf):
    path = shelf.path(shelf.put(weights(0)))

    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


@posix
def test_small_tensors_keep_no_file_open(shelf):
    before = psutil.Process().num_fds()

    arrays = [shelf.read(shelf.put(weights(seed))) for seed in range(50)]

    assert psutil.Process().num_fds() < before + len(arrays) // 2


def test_a_damaged_file_is_mended_when_it_is_put_again(shelf):
    damage(shelf.path(hash := shelf.put(weights(0))))

    shelf.put(weights(0))

    assert np.array_equal(shelf.read(hash).view(np.float32), weights(0))


def test_a_damaged_file_is_dropped_when_it_is_sent(shelf):
    damage(shelf.path(hash := shelf.put(weights(0))))

    with pytest.raises(BadInput, match="is damaged"):
        list(shelf.chunks(hash))
    with pytest.raises(Lacking, match="--tensors"):
        shelf.read(hash)


def test_bytes_with_another_hash_leave_nothing_behind(shelf):
    with pytest.raises(BadInput, match="does not match its hash"):
        shelf.take("0" * 64, [b"something else"])

    assert not list(shelf.folder.iterdir())


def test_a_hash_names_no_other_file(shelf):
    with pytest.raises(BadInput, match="not a tensor's hash"):
        shelf.read("../results.sqlite")


def test_a_tensor_past_the_limit_is_refused(shelf, monkeypatch):
    monkeypatch.setattr(shelves, "MAX_TENSOR_BYTES", 3999)

    with pytest.raises(BadInput, match="4,000 bytes is past the limit"):
        shelf.put(weights(0))


def test_a_folder_that_cannot_be_written_is_named(shelf):
    shelf.folder.touch()

    with pytest.raises(ShelfError, match=r"cannot keep a tensor in .*shelf: "):
        shelf.put(weights(0))
