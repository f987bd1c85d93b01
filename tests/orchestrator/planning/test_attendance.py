"""Which workers a plan calls absent, and that nothing which a request names is ignored."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.plan import plan
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import RunRequest, SuiteSource, WorkerState
from opfarm_suites.cases.packing import pack
from opfarm_suites.errors import BadInput
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer

BOTH = ("os=macos", "os=linux")


def offer(backend, **dimensions):
    return Offer(backend=backend, device=Device(key=backend, dimensions=dimensions))


def machine(name, os, *offers, lost=()):
    return Machine(name, name, Inventory(machine={"os": os}, offers=offers, lost=lost))


DESK = machine("desk", "linux", offer("cpu"))
TWIN = replace(DESK, id="twin", name="twin")
MAC = machine("mac", "macos", offer("cpu"), offer("gpu"))
SILENT = Machine("silent", "silent", Inventory())


def planned(*online, offline=(), drained=(), **options):
    request = RunRequest(cases=("neg/*",), **options)
    states = {WorkerState.IDLE: online, WorkerState.OFFLINE: offline, WorkerState.DRAINED: drained}
    fleet = [(each, state) for state, machines in states.items() for each in machines]
    return plan(request, selection_of(request).cases, fleet, datetime.now(UTC))


def places(run):
    return [f"{target.worker} {target.spec}" for target in run.targets]


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ({}, ("mac",)),
        ({"on": BOTH}, ("mac",)),
        ({"on": ("worker=*",)}, ("mac",)),
        ({"backends": ("cpu",)}, ("mac",)),
        ({"backends": ("cpu", "gpu")}, ("mac",)),
        ({"pool": True}, ("mac",)),
        ({"on": ("os=linux",)}, ()),
        ({"on": ("worker=desk",)}, ()),
    ],
)
def test_an_offline_worker_is_absent_if_the_request_chooses_it(options, absent):
    result = planned(DESK, offline=[MAC], **options)

    assert (places(result.run), result.run.absent) == (["desk cpu"], absent)
    assert any(note.startswith("Absent: mac (offline)") for note in result.notes) == bool(absent)


def test_an_offline_worker_without_the_named_backend_is_not_absent():
    assert planned(MAC, offline=[DESK], backends=("gpu",)).run.absent == ()


def test_a_drained_worker_is_left_out_and_not_absent():
    result = planned(DESK, drained=[MAC])

    assert (places(result.run), result.run.absent) == (["desk cpu"], ())
    assert "Left out mac (drained). Pass --absent to wait for such workers." in result.notes


def test_a_guest_never_counts_but_its_host_does_for_its_own_targets():
    host = machine("host", "linux", offer("cpu"), offer("page", guest="phone"))
    browser = machine("browser", "linux", offer("page"))

    assert planned(browser, offline=[host], backends=("page",)).run.absent == ()
    assert planned(browser, offline=[host]).run.absent == ("host",)


def test_a_worker_that_is_waited_for_is_not_absent_but_a_pool_waits_for_nobody():
    waiting = planned(DESK, offline=[TWIN], absent=True).run

    assert (places(waiting), waiting.absent) == (["desk cpu", "twin cpu"], ())
    assert waiting.offline == waiting.targets[1:]
    assert planned(DESK, offline=[TWIN], absent=True, pool=True).run.absent == ("twin",)
    assert planned(offline=[DESK, TWIN], absent=True, pool=True).run.absent == ()


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ({}, ("silent",)),
        ({"absent": True}, ("silent",)),
        ({"on": ("worker=desk", "worker=silent")}, ("silent",)),
        ({"on": ("worker=desk",)}, ()),
        ({"on": ("os=linux",)}, ()),
    ],
)
def test_selectors_see_only_the_name_of_a_worker_that_never_said_what_it_offers(options, absent):
    run = planned(DESK, offline=[SILENT], **options).run

    assert (places(run), run.absent) == (["desk cpu"], absent)


@pytest.mark.parametrize(
    ("fleet", "options", "words"),
    [
        ({}, {"on": BOTH}, "no target matches 'os=macos'"),
        ({}, {"backends": ("cpu", "gpu")}, "'gpu'"),
        ({"drained": [MAC]}, {"on": BOTH}, r"--on os=macos would add nothing.*only mac \(drained\)"),
        ({"drained": [MAC]}, {"backends": ("cpu", "gpu")}, r"--backend gpu would add.*mac \(drained\)"),
        ({"offline": [MAC]}, {"on": ("os=macos",)}, r"all absent: mac \(offline\). Pass --absent"),
        ({"offline": [SILENT]}, {"on": ("worker=silent",)}, r"all absent: silent \(offline\). See"),
        ({"offline": [MAC]}, {"on": (*BOTH, "backend=gpu")}, "all of 'os=linux', 'backend=gpu'"),
        (
            {"offline": [MAC]},
            {"on": ("os=linux",), "backends": ("cpu", "gpu")},
            "--backend gpu would add nothing to this run: none of its targets matches 'os=linux'",
        ),
    ],
)
def test_a_selector_or_a_backend_that_gives_the_run_nothing_is_refused(fleet, options, words):
    with pytest.raises(BadInput, match=words):
        planned(DESK, **fleet, **options)


def test_a_lost_device_keeps_its_column_where_it_is_chosen():
    hurt = machine("mac", "macos", offer("cpu"), lost=(offer("gpu"),))

    result = planned(hurt)

    assert result.run.targets == planned(MAC).run.targets
    assert any("not measured: gpu on mac" in note and "workers forget mac" in note for note in result.notes)
    assert places(planned(hurt, backends=("cpu",)).run) == ["mac cpu"]
    with pytest.raises(BadInput, match="mac no longer finds gpu"):
        planned(hurt, backends=("cpu", "gpu"))


def test_a_pool_does_not_hide_a_lost_device():
    hurt = machine("hurt", "linux", lost=(offer("cpu"),))

    assert places(planned(DESK, hurt, TWIN, pool=True).run) == ["pool cpu", "hurt cpu"]


def test_a_glob_or_a_suite_that_gives_no_case_is_not_ignored_beside_one_that_does():
    quick = SuiteSource(name="quick")
    mine = SuiteSource(name="mine.toml", cases=pack(selection_of(RunRequest(cases=("abs/*",))).cases))

    with pytest.raises(BadInput, match="no case matches 'nge/"):
        selection_of(RunRequest(cases=("abs/*", "nge/*")))
    with pytest.raises(BadInput, match=r"skipped\.json: there is no case to run"):
        selection_of(RunRequest(suites=(quick, SuiteSource(name="skipped.json", cases=pack(())))))
    assert selection_of(RunRequest(suites=(quick, mine), cases=("neg/*",))).notes == (
        "Left out mine.toml, of which no case was chosen.",
    )
    assert selection_of(RunRequest(suites=(quick, mine))).notes == ()


BROKEN = Machine("desk", "desk", DESK.inventory.model_copy(update={"unavailable": {"gpu": "no driver"}}))


@pytest.mark.parametrize(
    ("bystander", "backends", "reason"),
    [
        (DESK, ("gpu",), "it has no target for gpu. It offers cpu."),
        (BROKEN, ("gpu",), "gpu is not available there: no driver"),
        (machine("desk", "linux"), (), "it offers no backend. See `opfarm workers`."),
        (
            machine("desk", "linux", offer("torch")),
            (),
            "it offers only torch, which a run takes when --backend names it.",
        ),
    ],
)
def test_an_online_worker_without_a_target_is_named_with_the_reason(bystander, backends, reason):
    assert f"Left out desk: {reason}" in planned(MAC, bystander, backends=backends).notes
    for selector in ("worker=desk", "os=linux"):
        with pytest.raises(BadInput) as refusal:
            planned(MAC, bystander, backends=backends, on=(selector,))
        assert str(refusal.value) == f"no target matches {selector!r}: desk is in the farm, but {reason}"


def test_the_workers_that_selectors_leave_out_share_a_line_and_pooled_ones_get_none():
    assert "Left out desk and twin: not chosen by --on." in planned(MAC, DESK, TWIN, on=("os=macos",)).notes
    assert not [note for note in planned(DESK, TWIN, pool=True).notes if note.startswith("Left out desk")]
