from contextlib import closing
from datetime import UTC, datetime
from threading import Thread

import pytest

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Batch, Outcome, Result, Run, Status, Target
from opfarm_results.store import Store
from opfarm_suites.errors import BadInput
from opfarm_suites.generators.catalog import built_in

TARGET = Target(id="t", worker="w", worker_id="w", backend="b", spec="b", device="", dimensions={})
RUN = Run(
    id="r",
    created=datetime.now(UTC),
    suites=("explore",),
    targets=(TARGET,),
    exploration=Exploration(seed=1, seconds=60),
)
START = Ledger(units=1, cases=1)


def batch(position):
    results = (Result(case=position, outcome=Outcome.UNSUPPORTED),)
    return Batch(id=str(position), run="r", target="t", shard=position, results=results)


def grow(store, position=1):
    cases = built_in("ulp-table").cases[1:2]
    store.extend(RUN, [cases], [batch(position)], START, Ledger(units=2, cases=2))


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.create_run(RUN, [built_in("ulp-table").cases[:1]], START)
        store.add(batch(0))
        yield store


def test_a_round_is_added_whole_and_only_once(store):
    with pytest.raises(BadInput, match="no shard 5"):
        grow(store, position=5)
    assert (store.summary("r").cases, store.ledger("r")) == (1, START)

    grow(store)
    with pytest.raises(BadInput, match="gone on without"):
        grow(store)
    assert store.summary("r").cases == store.summary("r").done == 2


def test_a_matrix_is_of_one_moment_though_the_run_grows(store, monkeypatch):
    results = store.results

    def after_growing(id):
        (writer := Thread(target=grow, args=[store])).start()
        writer.join()
        return results(id)

    monkeypatch.setattr(store, "results", after_growing)
    matrix = Matrix.load(store, [RUN])

    assert (len(matrix.cases), matrix.ledgers) == (1, (START,))
    assert store.summary("r").cases == 2


@pytest.mark.parametrize(
    ("status", "finished", "complete", "failed", "inconclusive"),
    [
        (Status.PASS, True, True, False, 0),
        (Status.PASS, False, False, False, 0),
        (Status.ERROR, True, False, False, 0),
        (Status.MISSING, True, False, False, 0),
        (Status.CRASH, True, True, True, 0),
        (Status.INCONCLUSIVE, True, True, False, 3),
    ],
)
def test_what_was_only_counted_is_not_forgotten(store, status, finished, complete, failed, inconclusive):
    ledger = Ledger(units=4, cases=4, finished=finished, counted={"t": {status: 3}})
    store.extend(RUN, [], [], START, ledger)

    matrix = Matrix.load(store, [RUN])

    assert (matrix.complete, matrix.failed, matrix.inconclusive) == (complete, failed, inconclusive)
    assert store.summary("r").is_whole(ledger) == complete
