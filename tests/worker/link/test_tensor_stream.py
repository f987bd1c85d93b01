import tracemalloc
from functools import partial

import pytest

from opfarm_suites.cases.shelf import CHUNK_BYTES, MAX_TENSOR_BYTES, Shelf
from opfarm_suites.errors import BadInput
from opfarm_worker.link import tensor_stream
from tests.support.tensors import damage, weights


@pytest.fixture
def shelves(tmp_path):
    return Shelf(tmp_path / "here"), Shelf(tmp_path / "there")


@pytest.mark.parametrize("step", [1, 39, 41, 10_000])
def test_tensors_arrive_however_the_body_is_cut(shelves, step):
    here, there = shelves
    hashes = [here.put(weights(seed, count)) for seed, count in enumerate((100, 0, 3))]
    body = b"".join(tensor_stream.pack(here, hashes))

    tensor_stream.receive(there, (body[start : start + step] for start in range(0, len(body), step)))

    assert all(there.read(hash).tobytes() == here.read(hash).tobytes() for hash in hashes)


def test_neither_end_holds_a_whole_tensor(shelves):
    here, there = shelves
    hash = here.put(weights(0, 8 * CHUNK_BYTES))
    tracemalloc.start()

    tensor_stream.receive(there, tensor_stream.pack(here, [hash]))

    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * CHUNK_BYTES < there.path(hash).stat().st_size


@pytest.mark.parametrize("kept", [10, 100])
def test_a_body_that_is_cut_short_leaves_no_file(shelves, kept):
    here, there = shelves
    body = b"".join(tensor_stream.pack(here, [here.put(weights(0))]))

    with pytest.raises(BadInput, match="cut short"):
        tensor_stream.receive(there, [body[:kept]])

    assert not list(there.folder.glob("*"))


def test_a_damaged_tensor_stays_at_neither_end(shelves):
    here, there = shelves
    damage(here.path(hash := here.put(weights(0))))

    with pytest.raises(BadInput, match="is damaged"):
        tensor_stream.receive(there, list(tensor_stream.pack(here, [hash])))

    assert here.lacking([hash]) == there.lacking([hash]) == {hash}


def test_a_size_past_the_limit_is_refused_before_its_bytes(shelves):
    with pytest.raises(BadInput, match="past the limit of 2 GiB"):
        tensor_stream.receive(shelves[1], [bytes(32) + (MAX_TENSOR_BYTES + 1).to_bytes(8)])


def test_many_tensors_take_few_requests():
    ask = partial(tensor_stream.fetch, lambda hashes: [len(hashes)])

    assert list(ask(f"{number:064x}" for number in range(1200))) == [512, 512, 176]
    assert not list(ask([]))
