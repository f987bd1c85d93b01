"""A farm is backed up during a run, and comes up again in another home or in its own."""

import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from opfarm_orchestrator.access.records import Application
from opfarm_orchestrator.access.roles import Role
from opfarm_orchestrator.access.roster import Denied, Roster
from opfarm_orchestrator.home import only_one
from opfarm_orchestrator.serving import backup
from opfarm_orchestrator.serving.restoring import restore
from opfarm_results.store import Store
from opfarm_suites.errors import BadInput
from tests.support.farms import Farm


def test_a_backup_from_mid_run_brings_the_farm_up_elsewhere_with_its_worker(homes):
    farm = Farm(homes)
    farm.join("lab", "--backend", "numpy", "--slots", "1")
    token = farm.call("POST", "/tokens", json={"name": "ci"})["token"]
    invite = farm.invite()
    farm.call("POST", "/workers/lab/drain")  # so that the run is surely unfinished
    farm.opfarm("run", "--case", "neg/float32/*", "--absent", "--detach", "--label", "open")
    farm.opfarm("backup", file := farm.opfarm.folder / "farm.zip")
    farm.server.end()

    farm.opfarm = homes("new machine")
    restored = farm.opfarm("restore", file)
    farm.serve()
    farm.call("POST", "/workers/lab/resume")

    assert restored.stdout == "lab\n"
    assert {result["status"] for result in farm.await_end("open")["results"]} == {"pass"}
    with farm.client() as client:
        for path, secret in (("workers", token), ("join", invite)):
            answer = client.get(f"/api/v1/{path}", headers={"Authorization": f"Bearer {secret}"})
            assert answer.status_code == 401


@pytest.fixture
def home(tmp_path):
    Store(home := tmp_path / "home").close()
    Roster(home).close()
    return home


def admit(home, name, role=Role.WORKER):
    with closing(Roster(home)) as roster:
        return roster.admit(role, Application(name=name))[1]


def remove(home, name):
    with closing(Roster(home)) as roster:
        roster.remove(roster.find(name, workers=True))


def contents(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_removals_outlive_any_order_of_restores_and_nothing_is_deleted(home, tmp_path):
    backup.write(home, early := tmp_path / "early.zip")
    kept, stolen, ci = admit(home, "kept"), admit(home, "stolen"), admit(home, "ci", Role.OPERATOR)
    with closing(Roster(home)) as roster:
        roster.invite(Role.WORKER, 1, datetime.now(UTC) + timedelta(days=1))
    backup.write(home, late := tmp_path / "late.zip")
    remove(home, "stolen")

    first = restore(home, early)
    with closing(Roster(first.replaced)) as aside:
        assert aside.member(kept).name == "kept"
    (first.replaced / backup.ROSTER).unlink()
    second = restore(home, late)

    assert (first.workers, first.unknown) == ([], ["kept"])
    assert (second.workers, second.still_removed, second.voided) == (["kept"], ["stolen"], ["ci"])
    with closing(Roster(home)) as roster:
        assert (roster.member(kept).name, roster.invites()) == ("kept", [])
        for secret in (stolen, ci):
            with pytest.raises(Denied, match=r"removed|revoked"):
                roster.member(secret)


def test_it_holds_tensors_and_all_that_is_committed_and_waits_for_no_writer(home, tmp_path):
    (home / "tensors").mkdir()
    (home / "tensors" / ("a" * 64)).write_bytes(b"weights")
    with closing(Store(home)) as store, closing(sqlite3.connect(home / backup.RESULTS)) as writer:
        blob = store.put_blob(b"still in the log")
        writer.execute("DELETE FROM blobs")  # It is never committed.
        backup.write(home, file := tmp_path / "farm.zip")

    (new := tmp_path / "new").mkdir()
    assert restore(new, file).replaced is None
    with closing(Store(new)) as store:
        assert store.blob(blob) == b"still in the log"
        assert store.shelf.path("a" * 64).read_bytes() == b"weights"
    assert file.stat().st_mode & 0o077 == 0


def test_a_damaged_home_is_not_backed_up_and_can_be_restored(home, tmp_path):
    admit(home, "lab")
    backup.write(home, file := tmp_path / "farm.zip")
    for name in (backup.RESULTS, backup.ROSTER):
        (home / name).write_bytes(b"noise" * 1000)

    with pytest.raises(BadInput, match="cannot copy"):
        backup.write(home, file)
    done = restore(home, file)

    assert (done.workers, done.unreadable) == (["lab"], [home / backup.ROSTER])


def test_what_is_refused_changes_nothing(home, tmp_path):
    backup.write(home, good := tmp_path / "good.zip")
    whole, before = good.read_bytes(), contents(home)
    (tmp_path / "cut.zip").write_bytes(whole[:-100])
    (tmp_path / "flipped.zip").write_bytes(whole[:500] + bytes(50) + whole[550:])
    zipfile.ZipFile(tmp_path / "bundle.zip", "w").close()
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as archive:
        archive.writestr("opfarm-backup.json", json.dumps({"format": 2, "made": 0, "more": 1}))

    for name, cause in {
        "cut": "damaged",
        "flipped": "damaged",
        "bundle": "opfarm import",
        "newer": "newer opfarm",
        "absent": "No such file",
    }.items():
        with pytest.raises(BadInput, match=cause):
            restore(home, tmp_path / f"{name}.zip")
    with only_one(home, "serve"), pytest.raises(BadInput, match=r"already running.*Stop it"):
        restore(home, good)
    with pytest.raises(BadInput, match="is not a backup"):
        backup.write(home, home / backup.RESULTS)
    with pytest.raises(BadInput, match="no farm has been served"):
        backup.write(tmp_path, good)
    assert contents(home) == before
