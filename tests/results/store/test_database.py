import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from opfarm_results.store.database import Database, StorageError

FIRST = "CREATE TABLE t (n INTEGER); -- a comment; with a semicolon\nINSERT INTO t VALUES (length('a;b'));"


@pytest.fixture
def migrations(tmp_path):
    folder = tmp_path / "migrations"
    folder.mkdir()
    (folder / "001-first.sql").write_text(FIRST)
    return folder


def contents(path, migrations):
    with closing(Database(path, migrations)) as db, db.reading() as c:
        return [tuple(row) for row in c.execute("SELECT * FROM t")]


def test_each_migration_runs_once_and_keeps_the_data(tmp_path, migrations):
    assert contents(tmp_path / "db", migrations) == [(3,)]
    (migrations / "002-more.sql").write_text("ALTER TABLE t ADD m INTEGER DEFAULT 7")
    assert contents(tmp_path / "db", migrations) == contents(tmp_path / "db", migrations) == [(3, 7)]


def test_a_failed_migration_changes_nothing(tmp_path, migrations):
    contents(tmp_path / "db", migrations)
    (migrations / "002-bad.sql").write_text("DELETE FROM t; DROP TABLE absent;")
    with pytest.raises(StorageError, match="absent"):
        Database(tmp_path / "db", migrations)
    (migrations / "002-bad.sql").unlink()
    assert contents(tmp_path / "db", migrations) == [(3,)]


def test_a_gap_in_the_numbers_is_refused(tmp_path, migrations):
    (migrations / "003-early.sql").write_text("")
    with pytest.raises(ValueError, match="number 2"):
        Database(tmp_path / "db", migrations)


def test_a_newer_schema_is_refused_untouched(tmp_path, migrations):
    with closing(sqlite3.connect(tmp_path / "db")) as c:
        c.execute("PRAGMA user_version = 2")
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(StorageError, match="newer opfarm"):
        Database(tmp_path / "db", migrations)
    assert (tmp_path / "db").read_bytes() == before


def test_another_kind_of_file_is_named_and_untouched(tmp_path, migrations):
    (tmp_path / "notes").write_text("my notes\n" * 100)
    with pytest.raises(StorageError, match="notes: file is not a database"):
        Database(tmp_path / "notes", migrations)
    assert (tmp_path / "notes").read_text() == "my notes\n" * 100


def test_an_exception_rolls_back_and_a_reader_keeps_its_snapshot(tmp_path, migrations):
    def write(db, fail):
        with db.transaction() as c:
            c.execute("UPDATE t SET n = n + 1")
            if fail:
                raise KeyError

    with closing(Database(tmp_path / "db", migrations)) as db, db.reading() as reader:
        assert reader.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        assert reader.execute("SELECT n FROM t").fetchone()[0] == 3
        with pytest.raises(KeyError):
            write(db, fail=True)
        write(db, fail=False)
        assert reader.execute("SELECT n FROM t").fetchone()[0] == 3
    assert contents(tmp_path / "db", migrations) == [(4,)]


def test_threads_lose_no_update(tmp_path, migrations):
    def bump(_):
        with db.transaction() as c:
            c.execute("UPDATE t SET n = ?", (c.execute("SELECT n FROM t").fetchone()[0] + 1,))

    with closing(Database(tmp_path / "db", migrations)) as db, ThreadPoolExecutor(8) as pool:
        list(pool.map(bump, range(100)))
    assert contents(tmp_path / "db", migrations) == [(103,)]


OPENER = """
import sys
from pathlib import Path
from opfarm_results.store.database import Database
for line in sys.stdin:
    db = Database(Path(line.strip()), Path(sys.argv[1]))
    with db.transaction() as c:
        c.execute("UPDATE t SET n = n + 1")
    db.close()
    print("done", flush=True)
"""


def test_two_processes_open_a_new_file_at_once(tmp_path, migrations):
    command = [sys.executable, "-c", OPENER, migrations]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as two:
        for attempt in range(20):
            for child in (one, two):
                print(tmp_path / f"db{attempt}", file=child.stdin)
            assert [child.stdout.readline() for child in (one, two)] == ["done\n"] * 2
            assert contents(tmp_path / f"db{attempt}", migrations) == [(5,)]
