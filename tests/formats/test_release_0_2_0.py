"""The folder 0.2.0 holds what that release wrote and read. It must never be made anew.

Its farm had two workers on loopback, and no longer exists: the credentials there open nothing.
`home` joins the coordinator's files and those of the worker bench-a. Three things were changed afterwards:
the operator's login was renamed, the hashes that tell machines apart were replaced by random ones,
and the certificates and keys were left out of the backup.
"""

import io
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from opfarm_orchestrator.access import logins
from opfarm_orchestrator.access.authority import Authority, certificate_pem, key_pem
from opfarm_orchestrator.access.certificates import own_identity
from opfarm_orchestrator.access.conditions import Conditions
from opfarm_orchestrator.access.holders import Holders
from opfarm_orchestrator.access.records import SavedLogin, SavedWorker
from opfarm_orchestrator.access.roster import Roster
from opfarm_orchestrator.farm.kernel_files import kernel_sources
from opfarm_orchestrator.serving.restoring import restore
from opfarm_orchestrator.triage.reporter import as_bundle
from opfarm_results.analysis.causes import stored_showings, untraced
from opfarm_results.analysis.expectations_gate import gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.analysis.known_causes import known_in_file, sift
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store
from opfarm_results.store.bundle import import_bundle
from opfarm_results.store.run_cases import RunCases
from opfarm_suites.cases import packing
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.link.claims import Claims
from opfarm_worker.protocol.shader import read_shader
from tests.formats.released import (
    assert_reports_as_released,
    assert_suites_give_the_stored_cases,
    delivered_from,
)

RELEASED = Path(__file__).with_name("0.2.0")
RUNS = ("files", "shader", "model", "drawn", "probe")
WEIGHTS = (np.arange(24 * 16).reshape(24, 16) % 7 - 3) / 4
"""The model is `abs(x) @ WEIGHTS`."""


@pytest.fixture(params=["home", "bundle", "backup"])
def any_store(request, folder):
    """The same runs, by each way in which they are kept."""
    home = folder / request.param
    home.mkdir(exist_ok=True)
    if request.param == "backup":
        restore(home, folder / "backup.zip")
    with closing(Store(home)) as store:
        if request.param == "bundle":
            import_bundle(store, folder / "bundle.zip")
        yield store


def matrix_of(store, label):
    return Matrix.load(store, [store.find(label)])


def test_the_runs_give_the_reports_that_they_gave(any_store, folder):
    assert_reports_as_released(any_store, folder, RUNS)


def test_the_suite_files_give_the_cases_that_were_stored(any_store):
    assert_suites_give_the_stored_cases(any_store, RELEASED, "files")


def test_the_absent_worker_keeps_its_targets(any_store):
    run = any_store.find("files")

    assert any_store.summary(run.id).absent == ("bench-b",)
    assert [(target.worker, target.spec) for target in run.offline] == [("bench-b", "numpy")]


def test_the_shader_is_what_its_description_gives(any_store):
    (target,) = any_store.find("shader").targets
    stored = read_shader(any_store.blob(target.files["kernel"]))

    (source,) = kernel_sources([f"neg={RELEASED / 'shader.toml'}"], backends=["webgpu"])

    assert stored == read_shader(source.content)
    assert (stored.when, stored.code) == ("input.rank > 0", (RELEASED / "neg.wgsl").read_text("utf-8"))


def test_the_model_can_run_again_on_its_tensors(any_store):
    run = any_store.find("model")
    whole = RunCases(any_store, run.id).at(0)

    prepared = Prepared(whole, any_store.shelf, onnx=True)

    assert len(hashes := any_store.stored_tensors(run.id)) == 3
    assert not any_store.shelf.lacking(hashes)
    (expected,) = prepared.expected()
    np.testing.assert_allclose(expected.values, abs(prepared.inputs["x"]) @ WEIGHTS, rtol=1e-6)


def test_the_exploration_keeps_its_ledger_and_its_traced_cause(any_store):
    matrix = matrix_of(any_store, "drawn")
    ledger = any_store.ledger(matrix.runs[0].id)

    showings = stored_showings(matrix)

    assert (ledger.cases, len(matrix.cases), ledger.total, ledger.finished) == (230, 205, 25, True)
    assert [(each.signature.operators, len(each.cases)) for each in showings] == [(("max",), 57)]
    (small,) = packing.unpack(showings[0].reduction.unit)
    assert [step.operator for step in small.steps] == ["max"]
    assert not untraced(matrix, showings)


def test_the_bundle_adds_nothing_to_the_home_that_it_came_from(store, folder):
    import_bundle(store, folder / "bundle.zip")

    assert_reports_as_released(store, folder, RUNS)


def test_the_probe_pages_results_import_as_they_did(store, tmp_path):
    """The file holds raw outputs, which are measured anew. Its run need not be alike in every figure."""

    def outline(matrix):
        entries = (entry for column in range(len(matrix.columns)) for entry in matrix.entries(column))
        return [(each.column.target.id, each.case.digest, each.status) for each in entries]

    bundle = io.BytesIO(as_bundle((RELEASED / "probe-results.json").read_text("utf-8")))
    with closing(Store(tmp_path)) as other:
        (run,) = import_bundle(other, bundle)
        again = outline(matrix_of(other, run.id))

    assert again == outline(matrix_of(store, run.id))
    assert [status for *_, status in again] == ["pass", "fail"]


def test_the_expectations_excuse_failures_up_to_their_limits(store):
    text, matrix = (RELEASED / "expectations.toml").read_text("utf-8"), matrix_of(store, "files")

    held = gate(matrix, parse_expectations("e", text))
    tighter = gate(matrix, parse_expectations("e", text.replace("max_ulp = 100_000", "max_ulp = 10_000")))

    assert (held.expected, held.news.sum(), held.inconclusive.sum(), held.unbounded) == (4, 0, 2, ())
    assert [matrix.cases[case].id for case in tighter.news.nonzero()[1]] == ["suite/bfloat16/new types"]


def test_the_expectations_know_the_explorations_cause(store):
    expectations = parse_expectations("e", (RELEASED / "expectations.toml").read_text("utf-8"))
    failing = gate(matrix := matrix_of(store, "drawn"), expectations).news

    sifted = sift(matrix, stored_showings(matrix), known_in_file(expectations, matrix), failing)

    assert (failing.sum(), len(sifted.known), sifted.news.sum(), sifted.doubtful.sum()) == (57, 1, 0, 0)


def test_the_worker_and_the_operator_are_still_members_of_their_farm(folder):
    worker = logins.load(folder / "home" / "worker.json", SavedWorker)
    operator = logins.load(folder / "home" / "login.json", SavedLogin)

    with closing(Roster(folder / "home")) as roster:
        assert roster.member(worker.login.secret).id == worker.id
        assert roster.member(operator.login.secret).role == "operator"
        assert [each.role for each in roster.members(workers=False)] == ["operator", "launcher"]
    assert (worker.name, worker.tags, worker.slots, len(worker.backends)) == ("bench-a", {"rack": "2"}, 1, 4)
    assert set(worker.allows) == {"releases", "builds"}


def test_the_roster_knows_what_it_knew_of_its_workers(folder):
    with closing(Roster(folder / "home")) as roster:
        fleet = {presence.name: presence for presence, _ in roster.fleet()}
        condition = Conditions(roster.database).get(fleet["bench-a"].id)

    assert {name: each.drained for name, each in fleet.items()} == {"bench-a": False, "bench-b": True}
    backends = {offer.backend for offer in fleet["bench-a"].inventory.offers}
    assert backends == {"numpy", "wgpu", "planted", "lurking"}
    assert (condition.version, condition.python_version) == ("0.2.0", "3.11.7")


def test_the_workers_claims_lead_up_to_the_one_that_the_roster_granted(folder):
    worker = logins.load(folder / "home" / "worker.json", SavedWorker)

    (earlier,) = Claims(folder / "home", worker.id, worker.name).make().earlier

    with closing(Roster(folder / "home")) as roster:
        assert Holders(roster.database).check(worker.id, earlier).grant.left


def test_spooled_results_are_delivered_whole(folder, store):
    (batch,) = delivered_from(folder / "home")

    assert [batch] == list(store.batches(store.find("shader").id))
    assert all(result.kernel_time for result in batch.results)


def test_the_backup_restores_its_workers_and_its_authority(folder, tmp_path):
    authority = Authority.create()
    certificate = certificate_pem(authority.certificate)
    with ZipFile(folder / "backup.zip", "a") as archive:
        archive.writestr("farm/tls/authority.pem", certificate + key_pem(authority.key))
    worker = logins.load(folder / "home" / "worker.json", SavedWorker)

    restored = restore(home := tmp_path / "new", folder / "backup.zip")

    assert (restored.runs, restored.workers, restored.voided) == (5, ["bench-a", "bench-b"], ["ci", "desk"])
    assert own_identity(home / "farm" / "tls", []).trust_pem == certificate.decode()
    with closing(Roster(home)) as roster:
        assert roster.member(worker.login.secret).id == worker.id
