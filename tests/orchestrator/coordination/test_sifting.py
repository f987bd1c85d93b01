from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from opfarm_orchestrator.coordination.sifting import Round, Sieve
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Batch, Outcome, Result, Run, Status, Target
from opfarm_results.store import Store
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.graph import Step

A, B = (
    Target(id=id, worker=id, worker_id=id, backend="b", spec="b", device="", dimensions={}) for id in "ab"
)
RUN = Run(id="r", created=datetime.now(UTC), suites=(), targets=(A, B), exploration=Exploration(seed=1))
START = Ledger(units=0, cases=0)


def case(name, sequence=None, **options):
    step = Step(operator="elu", inputs=("x",), options=options, outputs=("y",))
    graph = {"inputs": {"x": Tensor.of(np.ones(2, np.float32))}, "steps": (step,), "outputs": ("y",)}
    return Case(id=str(name), operator="elu", row="elu", dtype="float32", sequence=sequence, **graph)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.create_run(RUN, [], START)
        yield store


def sieve(store, cases, **outcomes):
    """Each target's outcomes are a letter for each case: a crash, unsupported, or a dot for no result."""
    run = RUN.model_copy(update={"id": "round", "exploration": None})
    store.create_run(run, [cases])
    meaning = {"c": Outcome.CRASH, "u": Outcome.UNSUPPORTED}
    for target, letters in outcomes.items():
        results = [Result(case=n, outcome=meaning[each]) for n, each in enumerate(letters) if each != "."]
        store.add(Batch(id=target, run="round", target=target, shard=0, results=results))
    return Sieve(store, RUN, Round(run, tuple(cases)))


def kept(store):
    return [info.id for info in store.case_infos("r")]


def test_a_common_fault_is_capped_and_does_not_hide_a_rare_one_with_its_symptom(store):
    cases = [case(n, alpha=2.0) for n in range(20)] + [case("rare"), case("rare again")]

    ledger = sieve(store, cases, a="c" * 22, b="u" * 22).keep(START, 22, 1.0)

    assert kept(store) == ["0", "1", "2", "3", "4", "rare"]
    assert ledger.counted == {"a": {Status.CRASH: 16}, "b": {Status.UNSUPPORTED: 16}}
    assert list(ledger.repeats.values()) == [16]
    assert store.summary("r").done == 12


def test_a_sequence_is_kept_whole(store):
    cases = [case("before"), case("primer", "s"), case("failing", "s"), case("after")]

    ledger = sieve(store, cases, a="uucu", b="uuuu").keep(START, 3, 1.0)

    assert kept(store) == ["primer", "failing"]
    assert (ledger.units, ledger.cases, ledger.total) == (3, 4, 4)


def test_a_round_counts_only_as_far_as_whole_units_were_answered(store):
    found = sieve(store, [case(0), case(1, "s"), case(2, "s"), case(3)], a="uu.u", b="uuuu")

    assert found.lapsed() == {"a"}
    assert (found.answered(["a", "b"]), found.answered(["b"])) == (1, 3)
    assert found.keep(START, 3, 1.0).owed == 1
