"""Which targets a plan pools, and what it says of the others."""

from datetime import UTC, datetime

import pytest

from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.plan import plan
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import RunRequest, WorkerState
from opfarm_results.judging.selectors import pick
from opfarm_results.matrix.columns import columns_of
from opfarm_results.records.records import pools_of
from opfarm_suites.errors import BadInput
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer


def machine(name, *, devices=("gpu",), os="linux", **dimensions):
    offers = tuple(Offer(backend="b", device=Device(key=key, dimensions=dimensions)) for key in devices)
    return Machine(name, name, Inventory(machine={"os": os}, offers=offers))


def planned(*machines, offline=(), pool=True, **options):
    request = RunRequest(backends=("b",), cases=("neg/*",), pool=pool, **options)
    fleet = [(each, WorkerState.OFFLINE if each.name in offline else WorkerState.IDLE) for each in machines]
    return plan(request, selection_of(request).cases, fleet, datetime.now(UTC))


def workers(run):
    return [[member.worker for member in run.members(target)] for target in run.targets]


def test_twins_become_one_column_and_the_note_says_what_keeps_a_third_apart():
    result = planned(machine("a", driver="2"), machine("b", driver="1"), machine("c", driver="2"))

    assert workers(result.run) == [["a", "c"], ["b"]]
    assert [column.label for column in columns_of(result.run.targets)] == ["b pool", "b b"]
    assert result.notes == (
        "Pooled b over a and c.",
        "Not pooled: b on b differs from a and c in driver (1, not 2).",
    )


def test_nothing_is_pooled_unasked():
    result = planned(machine("a"), machine("b"), pool=False)

    assert (workers(result.run), result.notes) == ([["a"], ["b"]], ())


def test_a_pool_is_the_same_column_whoever_is_in_it():
    (first,), (second,) = (planned(*map(machine, names)).run.targets for names in ("ab", "cde"))

    assert first == second
    assert first.identity != planned(machine("a", os="x"), machine("b", os="x")).run.targets[0].identity


def test_pools_of_different_machines_are_different_devices():
    run = planned(machine("a"), machine("b"), machine("c", os="macos"), machine("d", os="macos")).run

    columns = columns_of(run.targets)
    assert [column.label for column in columns] == ["b pool os=linux", "b pool os=macos"]
    assert len({column.device for column in columns}) == 2


def test_two_devices_of_one_worker_are_not_twins():
    result = planned(machine("a", devices=("gpu", "gpu-2")))

    assert workers(result.run) == [["a"], ["a"]]
    assert result.notes == ("Nothing to pool: no two workers of this run have the same backend.",)


def test_guests_stay_apart():
    result = planned(machine("a", guest="phone"), machine("b", guest="phone"))

    assert result.run.pools == {}
    assert "guests (phone)" in result.notes[0]


def test_selectors_and_absence_choose_the_members():
    machines = list(map(machine, "abc"))

    assert workers(planned(*machines, on=("worker=[ab]",)).run) == [["a", "b"]]
    assert workers(planned(*machines, offline="b").run) == [["a", "c"]]
    assert workers(planned(*machines, offline="b", absent=True).run) == [["a", "b", "c"]]


def test_a_thousand_different_machines_get_a_short_note():
    notes = planned(*(machine(f"m{number}", driver=str(number)) for number in range(1000))).notes

    assert len(notes) == 5
    assert notes[-1].startswith("995 more differences")


def test_a_report_finds_a_pool_by_its_name_or_by_a_member():
    run = planned(machine("a"), machine("b"), machine("c", os="macos")).run
    pool, lone = run.targets

    for name, target in {"pool": pool, "b": pool, "c": lone}.items():
        assert pick(run.targets, [f"worker={name}"], pools_of([run])) == (target,)
    with pytest.raises(BadInput, match="one of: a, b, c, pool"):
        pick(run.targets, ["worker=d"], pools_of([run]))
