"""How long a store keeps tensors, and how they travel in bundles."""

from contextlib import closing
from zipfile import ZipFile

import pytest

from opfarm_results.reports.formats import Format
from opfarm_results.store import Store, blobs, bundle
from opfarm_suites.cases.shelf import Lacking, Shelf
from opfarm_suites.errors import BadInput
from tests.results.samples import stored, target
from tests.results.store.test_bundle import export, unzipped, zipped
from tests.support.tensors import heavy_case, weights


def keep(store, id, *seeds):
    """Stores a run, and returns the hashes of its tensors."""
    cases, hashes = zip(*(heavy_case(store.shelf, seed) for seed in seeds), strict=True)
    stored(store, id, cases, (target("a"), *[0] * len(cases)))
    return list(hashes)


def on_shelf(store):
    return {path.name for path in store.shelf.folder.glob("*")}


@pytest.fixture
def other(tmp_path):
    with closing(Store(tmp_path / "other")) as store:
        yield store


def test_a_tensor_is_kept_once_and_goes_with_its_last_run(store):
    own, shared = keep(store, "one", 1, 2)
    keep(store, "two", 2)
    assert on_shelf(store) == {own, shared}

    store.prune(["one"])
    assert on_shelf(store) == {shared}

    store.prune(["two"])
    assert on_shelf(store) == set()


def test_pruning_spares_for_a_while_what_a_model_being_read_has_put_or_found(store, tmp_path, monkeypatch):
    (found,) = keep(store, "one", 1)
    with closing(Store(tmp_path / "home")) as reader:
        reader.shelf.put(weights(1))
        new = reader.shelf.put(weights(2))
    keep(store, "two", 1, 2)

    store.prune(["one", "two"])
    assert on_shelf(store) == {found, new}

    monkeypatch.setattr(blobs, "HELD_SECONDS", -1)
    store.prune([])
    assert on_shelf(store) == set()


def test_an_upload_is_its_senders_alone_until_a_run_takes_it(store):
    hash = store.uploads("ann").put(weights(1))

    with pytest.raises(Lacking) as refusal:
        store.claim_tensors([hash], "bob")
    assert (refusal.value.hashes, on_shelf(store)) == ([hash], set())

    store.sweep_tensors()
    store.claim_tensors([hash], "ann")
    assert on_shelf(store) == {hash}


def test_what_a_failed_launch_uploaded_goes_in_time(store, tmp_path, monkeypatch):
    store.uploads("ann").put(weights(1))
    monkeypatch.setattr(blobs, "HELD_SECONDS", -1)

    store.sweep_tensors()

    assert [path.name for path in (tmp_path / "home" / "loose-tensors").rglob("*")] in ([], ["lock"])


@pytest.fixture
def full(store, tmp_path):
    """A bundle with the tensors of the run `one`."""
    keep(store, "one", 1, 2)
    keep(store, "private", 3)
    path = tmp_path / "full.zip"
    path.write_bytes(export(store, [store.run("one")]))
    with path.open("rb") as source:
        bundle.add_tensors(path, store.shelf, bundle.tensors_of(source))
    return path


def test_a_bundle_holds_no_tensor_until_they_are_added_and_reports_the_same(store, other, full):
    members = unzipped(export(store, [store.run("one")]))
    assert not any(weights(1).tobytes()[:32] in data for data in members.values())

    runs = bundle.import_bundle(other, zipped(members))
    assert on_shelf(other) == set()
    assert export(other, runs, Format.CSV) == export(store, runs, Format.CSV)

    bundle.import_bundle(other, full)
    assert on_shelf(other) == set(store.stored_tensors("one")) < on_shelf(store)
    other.prune(["one"])
    assert on_shelf(other) == set()


def test_a_bundle_that_names_a_tensor_does_not_gain_anothers_upload(store, other, full):
    other.uploads("ann").put(weights(1))

    bundle.import_bundle(other, zipped(unzipped(export(store, [store.run("one")]))), "bob")

    assert on_shelf(other) == set()


def test_a_damaged_tensor_refuses_the_whole_bundle(store, other, full):
    members = unzipped(full.read_bytes()) | {f"tensors/{store.stored_tensors('one')[0]}": b"other"}

    with pytest.raises(BadInput, match=r"cannot import .* does not match its hash"):
        bundle.import_bundle(other, zipped(members))

    assert (other.runs(), on_shelf(other)) == ([], set())


@pytest.mark.parametrize("limit", ["MAX_TENSOR_BYTES", "MAX_SENT_BYTES"])
def test_tensors_past_a_limit_are_refused(other, full, monkeypatch, limit):
    monkeypatch.setattr(bundle, limit, 3999)

    with pytest.raises(BadInput, match="over the limit"):
        bundle.import_bundle(other, full)


def test_a_bundle_that_was_zipped_again_parts_with_its_tensors(store, other, full, tmp_path):
    again = zipped({f"folder/{name}": data for name, data in unzipped(full.read_bytes()).items()})
    scratch = Shelf(tmp_path / "scratch")

    with bundle.without_tensors(again, scratch) as (rest, hashes):
        assert not any("tensors" in name for name in ZipFile(rest).namelist())
        assert [run.id for run in bundle.import_bundle(other, rest)] == ["one"]

    assert hashes == store.stored_tensors("one")
    assert not scratch.lacking(hashes)
