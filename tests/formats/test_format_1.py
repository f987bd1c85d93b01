"""The folder 1 holds what the first release wrote and read. It must never be made anew.

Its farm had two workers on loopback, and no longer exists: the credentials there open nothing.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from opfarm_orchestrator.access import logins
from opfarm_orchestrator.access.records import SavedLogin, SavedWorker
from opfarm_orchestrator.access.roster import Roster
from opfarm_results.analysis.expectations_gate import gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.judging.profile import load_profile, parse_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store
from opfarm_results.store.bundle import import_bundle
from opfarm_suites import files
from opfarm_suites.errors import OpfarmError
from tests.formats.released import (
    assert_reports_as_released,
    assert_suites_give_the_stored_cases,
    delivered_from,
)

RELEASED = Path(__file__).with_name("1")
RUNS = ("files", "pieces", "gaps")


def test_the_database_gives_the_reports_that_it_gave(store):
    assert_reports_as_released(store, RELEASED, RUNS)


def test_the_bundle_gives_them_too_and_still_holds_its_kernel(tmp_path):
    with closing(Store(tmp_path)) as store:
        import_bundle(store, RELEASED / "bundle.zip")
        assert_reports_as_released(store, RELEASED, RUNS)
        (kernel,) = (each.files["kernel"] for each in store.find("files").targets if each.files)
        assert b"f32.neg" in store.blob(kernel)


def test_the_suite_files_give_the_cases_that_were_stored(store):
    assert_suites_give_the_stored_cases(store, RELEASED, "files")


def test_the_profile_judges_as_it_did(store):
    profile = load_profile(str(RELEASED / "profile.toml"))

    def failing(label, profile):
        matrix = Matrix.load(store, [store.find(label)], profile=profile)
        entries = (entry for column in range(len(matrix.columns)) for entry in matrix.entries(column))
        return [(e.column.target.spec, e.case.row) for e in entries if e.status == "fail"]

    assert (failing("files", None), failing("files", profile)) == ([("planted:skews", "abs")], [])
    assert (failing("pieces", load_profile("default")), failing("pieces", profile)) == (
        [],
        [("numpy", "exp")],
    )


def test_the_expectations_excuse_what_they_did(store):
    expectations = parse_expectations("e", (RELEASED / "expectations.toml").read_text("utf-8"))

    held = gate(matrix := Matrix.load(store, [store.find("files")]), expectations)

    assert (held.expected, held.gone, held.unmeasured, held.unused) == (2, (), (), ())
    assert [matrix.columns[column].target.spec for column in held.news.nonzero()[0]] == ["planted:lacks"]


def test_the_worker_and_the_operator_are_still_members_of_their_farm(folder):
    worker = logins.load(folder / "home" / "worker.json", SavedWorker)
    operator = logins.load(folder / "home" / "login.json", SavedLogin)

    with closing(Roster(folder / "home")) as roster:
        assert [each.name for each in roster.members(workers=True)] == ["bench-a", "bench-b"]
        assert roster.member(worker.login.secret).id == worker.id
        assert roster.member(operator.login.secret).role == "operator"
    assert (worker.name, worker.tags, worker.slots, len(worker.backends)) == ("bench-a", {"rack": "2"}, 2, 6)


def test_spooled_results_are_delivered_whole(folder, store):
    inbox = delivered_from(folder / "home")

    assert inbox == [batch for batch in store.batches(store.find("files").id) if batch.id == inbox[0].id]


def newer_text(path):
    text = path.read_text("utf-8").replace("format = 1", "format = 2\nunheard_of = true")
    path.write_text(text.replace('"format": 1', '"unheard_of": true, "format": 2'), "utf-8")


def newer_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")


def newer_bundle(path):
    with ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": 2, "unheard_of": true}')


def imported(path):
    with closing(Store(path.parent.parent / "elsewhere")) as store:
        import_bundle(store, path)


READERS = {
    "suite.toml": (newer_text, files.load),
    "suite.json": (newer_text, files.load),
    "profile.toml": (newer_text, lambda path: parse_profile(path.name, path.read_text("utf-8"))),
    "expectations.toml": (newer_text, lambda path: parse_expectations(path.name, path.read_text("utf-8"))),
    "bundle.zip": (newer_bundle, imported),
    "home/results.sqlite": (newer_database, lambda path: Store(path.parent)),
    "home/farm/roster.sqlite": (newer_database, lambda path: Roster(path.parent.parent)),
    "home/worker.json": (newer_text, lambda path: logins.load(path, SavedWorker)),
    "home/login.json": (
        newer_text,
        lambda path: logins.save(path, logins.load(RELEASED / "home" / "login.json", SavedLogin)),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_a_newer_format_is_refused_by_name_and_left_untouched(folder, name):
    make_newer, read = READERS[name]
    make_newer(path := folder / name)
    before = {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}

    with pytest.raises(OpfarmError, match=f"{path.name}.*Upgrade opfarm"):
        read(path)

    assert {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()} == before
