import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from zipfile import ZipFile

import pytest

from opfarm_results.store import Store, bundle
from tests.results.samples import case, run, stored, target

CASES = [case("abs/float32/x")]
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def launch(store, id, hours, since=NOON, **fields):
    return stored(store, id, CASES, (target("a"), 0), created=since + timedelta(hours=hours), **fields)


def order(store):
    return [summary.id for summary in reversed(store.runs())]


def carry(source, destination, *ids):
    with ZipFile(zipped := io.BytesIO(), "w") as archive:
        bundle.write_runs(archive, source, map(source.run, ids))
    bundle.import_bundle(destination, zipped)


@pytest.fixture
def other(tmp_path):
    with closing(Store(tmp_path / "other")) as store:
        yield store


def test_the_latest_is_the_last_to_be_launched_whatever_the_clock_said(store):
    fast, right = launch(store, "fast", 9, label="nightly"), launch(store, "right", 1, label="nightly")
    slow = launch(store, "slow", -9)
    launch(store, "try-fast", 9, listed=False)
    launch(store, "try-right", 2, listed=False)

    assert order(store) == ["fast", "right", "slow"]
    assert (store.find(None), store.find("nightly")) == (slow, right)
    assert store.in_launch_order([slow, right, fast, right]) == [fast, right, slow]
    assert store.unlisted(None) == ["try-right", "try-fast"]
    assert store.summary("right").created == NOON + timedelta(hours=1)


def test_imported_runs_stand_by_their_date_and_keep_their_own_order(store, other):
    launch(store, "monday", 0)
    launch(store, "friday", 96)
    launch(other, "fast", 33)
    launch(other, "right", 25)

    carry(other, store, "right")
    carry(other, store, "fast")
    carry(other, store, "right", "fast")

    assert order(store) == ["monday", "fast", "right", "friday"]


def test_a_run_from_the_future_stands_where_it_arrived(store, other):
    now = datetime.now(UTC)
    launch(other, "fast", 9000, now)
    launch(other, "right", 0, now)

    carry(other, store, "right", "fast")
    launch(store, "ours", 0, now)

    assert order(store) == ["fast", "right", "ours"]
    assert store.stamp("ours") < now + timedelta(hours=1000)


def write_schema_3(home, runs):
    migrations = sorted((files("opfarm_results.store") / "migrations").iterdir(), key=lambda file: file.name)
    with closing(sqlite3.connect(home / "results.sqlite")) as c, c:
        c.executescript("".join(file.read_text() for file in migrations[:3]) + "PRAGMA user_version = 3;")
        for each in runs:
            created = each.created.isoformat(timespec="microseconds")
            row = each.id, each.label, created, json.dumps(each.suites)
            c.execute("INSERT INTO runs VALUES (?, ?, ?, ?, 'complete', 0, 1, 0, 0)", row)
            c.execute("INSERT INTO plans VALUES (?, ?)", (each.id, each.model_dump_json()))


def test_migrating_puts_the_homes_own_runs_in_order_and_leaves_imported_ones_by_their_date(tmp_path):
    arrivals = [("first", "desk", 0), ("fast", "desk", 9), ("right", "desk", 1), ("slow", "desk", -9)]
    arrivals += [("theirs-new", "far", -1), ("theirs-old", "far", -2)]
    write_schema_3(
        tmp_path,
        [run(id, target("a", worker=on), created=NOON + timedelta(hours=h)) for id, on, h in arrivals],
    )

    for _ in range(2):
        with closing(Store(tmp_path)) as store:
            store.finish_migration(lambda: {"id-desk"})
            assert order(store) == ["theirs-old", "theirs-new", "first", "fast", "right", "slow"]
