"""A model's tensors on a served farm: sent once, kept while a run needs them, and private."""

import base64
import json
from contextlib import closing
from types import SimpleNamespace

import httpx
import numpy as np
import onnx
import pytest

from opfarm_orchestrator.access.logins import current_login
from opfarm_orchestrator.farm.remote import RemoteFarm
from opfarm_orchestrator.protocol import ReportRequest, RunRequest, SuiteSource, TrialRequest
from opfarm_results.store import Store
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.shelf import Lacking, Shelf
from opfarm_worker.link import tensor_stream
from tests.support.farms import Farm
from tests.support.tensors import damage, heavy_case, weights

WEIGHTS = weights(0, 2**19).reshape(256, -1)


def save_model(path):
    graph = onnx.parser.parse_graph("g (float[2,256] x) => (float[2,2048] y) { h = MatMul(x, w) y = Abs(h) }")
    graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def files_in(folder):
    """A file that is written again gets a new inode."""
    return {path.name: path.stat().st_ino for path in folder.glob("*")}


def logged_in(farm, home, role):
    home("login", farm.invite(role), "--name", home.folder.name)
    return home


@pytest.fixture(scope="module")
def lab(module_homes):
    """A farm with one worker, on which the login `ann` has run a model as `first`."""
    farm = Farm(module_homes)
    worker = farm.join(
        "desk",
        "--backend",
        "numpy",
        "--backend",
        "planted:hangs",
        "--backend",
        "planted:skews",
        "--slots",
        "2",
    )
    ann = logged_in(farm, module_homes("ann"), "operator")
    model = save_model(ann.folder / "model.onnx")
    ann("run", model, "--backend", "numpy", "--label", "first", "--check")
    with closing(Store(farm.opfarm.path)) as store, closing(RemoteFarm(current_login(ann.path))) as remote:
        first = store.find("first").id
        yield SimpleNamespace(
            farm=farm,
            worker=worker,
            cache=worker.path / "tensor-cache",
            ann=ann,
            model=model,
            store=store,
            remote=remote,
            first=first,
            hashes=store.stored_tensors(first),
        )


def request_for(*cases, backend="numpy", **options):
    suites = (SuiteSource(name="heavy", cases=pack(cases)),)
    return RunRequest(suites=suites, backends=(backend,), **options)


def results_of(lab, *cases):
    return lab.farm.await_end(lab.remote.launch(request_for(*cases)).run)["results"]


def post(lab, home, path, **options):
    with lab.farm.client(home) as client:
        return client.post(f"/api/v1{path}", **options)


def get(lab, home, path, hash):
    with lab.farm.client(home) as client:
        return client.get(f"/api/v1{path}", params={"hash": hash})


def test_the_whole_model_has_a_shard_of_its_own(lab):
    assert lab.store.shard_sizes(lab.first) == (1, 2)


def test_a_second_run_moves_under_a_hundredth_of_the_model(lab):
    before = files_in(lab.store.shelf.folder), files_in(lab.cache)
    assert WEIGHTS.tobytes() in [(lab.cache / name).read_bytes() for name in before[1]]

    lab.ann("run", lab.model, "--backend", "numpy", "--label", "second", "--check")

    assert (files_in(lab.store.shelf.folder), files_in(lab.cache)) == before
    second = lab.store.find("second").id
    shards = [lab.store.blob(lab.store.shard_blob(second, index)) for index in (0, 1)]
    assert sum(map(len, shards)) < WEIGHTS.nbytes / 100


def test_only_what_the_farm_lacks_of_the_chosen_cases_is_uploaded_and_in_one_request(lab, monkeypatch):
    cases, hashes = zip(*(heavy_case(lab.remote.shelf, seed, 100) for seed in range(100, 700)), strict=True)
    uploads, send = [], httpx.Client.send

    def counted(client, request, **options):
        if (request.method, request.url.path) == ("POST", "/api/v1/tensors"):
            uploads.append(
                [hash for hash, _, chunks in tensor_stream.unpack([request.read()]) if list(chunks)]
            )
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", counted)
    runs = [lab.remote.launch(request_for(*cases).model_copy(update={"cases": (cases[0].id,)})).run]
    runs += [lab.remote.launch(request_for(*cases)).run for _ in range(2)]

    assert uploads == [[hashes[0]], sorted(hashes[1:])]
    assert {result["status"] for run in runs for result in lab.farm.await_end(run)["results"]} == {"pass"}
    for hash in hashes:
        lab.remote.shelf.path(hash).unlink()
    lab.remote.shelf.gather(hashes)
    assert not lab.remote.shelf.lacking(hashes)
    lab.remote.prune(runs)
    assert lab.store.shelf.lacking([*hashes, *lab.hashes]) == set(hashes)


def test_a_trial_brings_its_own_tensors_which_go_with_its_run(lab):
    parent = lab.remote.launch(request_for(heavy_case(lab.remote.shelf, 1)[0])).run
    lab.farm.await_end(parent)
    case, hash = heavy_case(lab.remote.shelf, 2)

    (target,) = lab.store.run(parent).targets
    trial = lab.remote.trial(TrialRequest(parent=parent, target=target.id, jobs=(pack([case]),)))

    assert [result["status"] for result in lab.farm.await_end(trial.run)["results"]] == ["pass"]
    lab.remote.prune([parent])
    assert lab.store.shelf.lacking([hash]) == {hash}


def test_a_launch_is_refused_for_a_tensor_that_nobody_has(lab, tmp_path):
    case, hash = heavy_case(Shelf(tmp_path), 3)
    runs = lab.remote.runs()

    with pytest.raises(Lacking) as refusal:
        lab.remote.launch(request_for(case))

    assert (refusal.value.hashes, lab.remote.runs()) == ([hash], runs)


def test_a_viewer_fetches_a_runs_tensor_when_it_is_read_and_uploads_none(lab, homes):
    viewer = logged_in(lab.farm, homes("viewer"), "viewer")

    with closing(RemoteFarm(current_login(viewer.path))) as remote:
        with remote.matrix(ReportRequest(runs=("first",))) as matrix:
            (whole,) = matrix.store.shard(lab.first, 0)
            assert not files_in(remote.shelf.folder)
            assert np.array_equal(whole.inputs["w"].make(matrix.store.shelf), WEIGHTS)
        assert len(files_in(remote.shelf.folder)) == 1

    assert not remote.shelf.folder.exists()
    assert post(lab, viewer, "/tensors", content=b"").status_code == 403


def test_nobody_else_can_tell_that_an_upload_is_there(lab, tmp_path):
    uploaded, absent = heavy_case(lab.remote.shelf, 4), heavy_case(Shelf(tmp_path), 5)
    lab.remote.shelf.upload([uploaded[1]])

    def answers(case, hash):
        launch = post(lab, None, "/runs", json=request_for(case).model_dump(mode="json"))
        fetch = get(lab, None, "/tensors", hash)
        return [(answer.status_code, answer.text.replace(hash, "")) for answer in (launch, fetch)]

    assert answers(*uploaded) == answers(*absent)
    assert [status for status, _ in answers(*uploaded)] == [424, 424]


def test_a_worker_gets_only_what_its_unfinished_runs_need(lab, homes):
    idle = homes("idle")
    idle("join", lab.farm.invite(), "--name", "idle", "--backend", "numpy", "--no-work")
    case, hash = heavy_case(lab.remote.shelf, 6)
    run = lab.remote.launch(request_for(case, backend="planted:hangs")).run

    def statuses(home, hash, run):
        with lab.farm.client(home) as client:
            shard = client.get(f"/api/v1/worker/blobs/{lab.store.shard_blob(run, 0)}")
        return get(lab, home, "/worker/tensors", hash).status_code, shard.status_code

    assert statuses(lab.worker, hash, run) == (200, 200)
    assert statuses(lab.worker, lab.hashes[0], lab.first) == statuses(idle, hash, run) == (403, 403)
    assert get(lab, lab.worker, "/tensors", hash).status_code == 403
    lab.remote.cancel(run)
    assert statuses(lab.worker, hash, run) == (403, 403)
    lab.remote.remove("idle")


def test_a_hash_names_no_other_file(lab):
    answer = get(lab, lab.ann, "/tensors", "../results.sqlite")

    assert (answer.status_code, "not a tensor's hash" in answer.text) == (400, True)


def test_an_upload_is_checked_against_its_hash(lab):
    answer = post(lab, lab.ann, "/tensors", content=bytes(32) + (3).to_bytes(8) + b"abc")

    assert (answer.status_code, "does not match its hash" in answer.text) == (400, True)


def test_a_damaged_file_on_the_farm_is_an_error_and_the_next_launch_mends_it(lab):
    case, hash = heavy_case(lab.remote.shelf, 7)
    results_of(lab, case)
    for folder in (lab.cache, lab.store.shelf.folder):
        damage(folder / hash)

    (result,) = results_of(lab, case)

    assert (result["status"], "is damaged" in json.dumps(result)) == ("error", True)
    assert [result["status"] for result in results_of(lab, case)] == ["pass"]


def test_a_worker_that_cannot_write_gives_an_error_with_the_reason(lab):
    aside = lab.cache.rename(lab.cache.with_name("aside"))
    lab.cache.touch()
    try:
        (result,) = results_of(lab, heavy_case(lab.remote.shelf, 8)[0])
    finally:
        lab.cache.unlink()
        aside.rename(lab.cache)

    assert (result["status"], "cannot keep a tensor in" in json.dumps(result)) == ("error", True)


def test_a_page_holds_no_weights(lab):
    page = lab.ann("report", "first", "--format", "html").stdout.encode()

    assert len(page) < WEIGHTS.nbytes / 5
    assert not any(base64.b64encode(WEIGHTS.tobytes()[start : start + 30]) in page for start in range(3))


def test_a_bundle_brings_tensors_only_when_asked(lab, homes):
    lean, full = (lab.ann.folder / name for name in ("lean.zip", "full.zip"))
    assert "--tensors puts them in" in lab.ann("report", "first", "-o", lean).stderr
    assert "a bundle in a file" in lab.ann("report", "first", "--tensors", status=2).stderr
    lab.ann("report", "first", "--tensors", "-o", full)
    assert lean.stat().st_size < WEIGHTS.nbytes / 5 < WEIGHTS.nbytes < full.stat().st_size

    stranger = homes("stranger")
    stranger("import", lean)
    assert set(stranger.statuses().values()) == {"pass"}
    assert not files_in(stranger.path / "tensors")
    stranger("import", full)
    assert sorted(files_in(stranger.path / "tensors")) == lab.hashes


def test_a_run_that_came_back_without_its_tensors_is_neither_resumed_nor_shrunk(lab, tmp_path):
    case, hash = heavy_case(lab.remote.shelf, 9)
    run = lab.remote.launch(request_for(case, backend="planted:skews", confirm=False)).run
    lab.farm.await_end(run)
    lab.ann("report", run, "-o", tmp_path / "lean.zip")
    lab.ann("report", run, "--tensors", "-o", tmp_path / "full.zip")
    lab.remote.prune([run])

    lab.ann("import", tmp_path / "lean.zip")
    for command in (("resume", run), ("shrink", case.id, "--run", run)):
        assert "tensors are missing" in lab.ann(*command, status=2).stderr

    lab.ann("import", tmp_path / "full.zip")
    assert not lab.store.shelf.lacking([hash])
    lab.ann("resume", run)


def test_a_local_run_keeps_one_copy_which_pruning_deletes(opfarm):
    opfarm("run", save_model(opfarm.folder / "model.onnx"), "--backend", "numpy", "--check")

    def copies():
        return sum(path.stat().st_size == WEIGHTS.nbytes for path in opfarm.path.rglob("*"))

    assert copies() == 1
    opfarm("prune", "--keep", "0")
    assert copies() == 0
