import threading
from contextlib import closing

from opfarm_suites.cases.packing import pack
from opfarm_suites.generators.catalog import built_in
from opfarm_worker.link.blobs import Blobs
from opfarm_worker.protocol.uplink import Unreachable


class Source:
    def __init__(self, failures=0):
        self.cases = built_in("ulp-table").cases[:3]
        self.failures = failures
        self.asked = []
        self.reached = threading.Event()

    def blob(self, digest):
        self.asked.append(digest)
        self.reached.set()
        if len(self.asked) <= self.failures:
            raise Unreachable("no route")
        return pack(self.cases)


def fetch_ahead_and_then_ask(source, folder):
    with closing(Blobs(source, folder, slots=1)) as blobs:
        blobs.prefetch("a")
        assert source.reached.wait(120)
        return blobs.shard("a")


def test_a_shard_that_is_fetched_ahead_is_not_fetched_again(tmp_path):
    source = Source()

    assert fetch_ahead_and_then_ask(source, tmp_path) == pack(source.cases)
    assert source.asked == ["a"]


def test_a_job_fetches_its_shard_itself_when_fetching_ahead_has_failed(tmp_path):
    source = Source(failures=1)

    assert fetch_ahead_and_then_ask(source, tmp_path) == pack(source.cases)
    assert source.asked == ["a", "a"]
