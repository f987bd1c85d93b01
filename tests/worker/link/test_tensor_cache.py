import hashlib

import pytest

from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_worker.link import tensor_stream
from opfarm_worker.link.tensor_cache import TensorCache, chosen_bound
from opfarm_worker.process.supervisor import Interrupted
from tests.support.tensors import damage, weights


class Lab:
    """A farm with the tensors a to e, and a worker with room for three."""

    def __init__(self, folder):
        self.farm, self.folder = Shelf(folder / "farm"), folder / "cache"
        self.hashes = {name: self.farm.put(weights(seed)) for seed, name in enumerate("abcde")}
        self.restart()

    def restart(self):
        self.cache = TensorCache(self.folder, self._answer, 3 * weights(0).nbytes)

    def job(self, names, waiting="", interrupted=bool):
        """Returns the names of those that were fetched."""
        self._asked = []
        spared = {self.hashes[name] for name in names + waiting}
        self.cache.provide([self.hashes[name] for name in names], lambda: spared, interrupted)
        return self._names(self._asked)

    def cached(self):
        return self._names([path.name for path in self.folder.iterdir()])

    def _answer(self, hashes):
        self._asked += hashes
        return tensor_stream.pack(self.farm, hashes)

    def _names(self, hashes):
        names = {hash: name for name, hash in self.hashes.items()}
        return "".join(sorted(names[hash] for hash in hashes))


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def test_a_tensor_is_fetched_once_even_across_a_restart(lab):
    assert [lab.job("ab"), lab.job("bc")] == ["ab", "c"]
    lab.restart()
    assert lab.job("abc") == ""


@pytest.mark.parametrize("restart", [False, True])
def test_the_least_recently_used_go_first(lab, restart):
    for name in "abca":
        lab.job(name)
    if restart:
        lab.restart()

    lab.job("d")

    assert lab.cached() == "acd"


def test_what_held_jobs_need_stays_past_the_bound_and_only_so_long(lab):
    lab.job("ab")
    lab.job("cde", waiting="a")
    assert lab.cached() == "acde"

    lab.job("e")
    assert lab.cached() == "cde"


@pytest.mark.parametrize("restart", [False, True])
def test_a_damaged_or_deleted_file_is_fetched_again(lab, restart):
    lab.job("abc")
    damage(lab.folder / lab.hashes["a"])
    (lab.folder / lab.hashes["b"]).unlink()
    if restart:
        lab.restart()

    assert lab.job("abc") == "ab"
    assert Shelf(lab.folder).read(lab.hashes["a"]).tobytes() == weights(0).tobytes()


def test_a_file_is_hashed_once_after_a_start_and_not_for_each_job(lab, monkeypatch):
    lab.job("a")
    lab.restart()
    hashed, real = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(given) or real(*given))

    for _ in range(3):
        lab.job("a")

    assert len(hashed) == 1


def test_a_cancelled_job_stops_its_download_and_leaves_no_part(lab):
    chunks = iter([False, True])

    with pytest.raises(Interrupted):
        lab.job("a", interrupted=lambda: next(chunks))

    assert lab.cached() == ""


def test_the_bound_is_a_setting(monkeypatch):
    monkeypatch.setenv("OPFARM_TENSOR_CACHE_GIB", "0.5")
    assert chosen_bound() == 2**29

    for text in ("lots", "-1", "inf", "nan", ""):
        monkeypatch.setenv("OPFARM_TENSOR_CACHE_GIB", text)
        with pytest.raises(BadInput, match="OPFARM_TENSOR_CACHE_GIB"):
            chosen_bound()
