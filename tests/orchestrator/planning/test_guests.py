"""Which guests a run gives a model."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from opfarm_orchestrator.farm.local import LocalFarm
from opfarm_orchestrator.planning.plan import plan
from opfarm_orchestrator.protocol import RunRequest, TrialRequest, WorkerState
from opfarm_orchestrator.triage.repro.page import probe_page
from opfarm_suites.cases.model import Place
from opfarm_suites.cases.packing import pack
from opfarm_suites.errors import BadInput
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Offer
from tests.orchestrator.planning.test_attendance import machine, offer
from tests.results.samples import case

PLAIN = case("abs/float32/x")
NODE = PLAIN.but(place=Place(model="m.onnx", node="abs"))


def planned(*names, on=(), cases=(NODE,), backends=("page",), **options):
    """A worker with a browser of its own, and a guest of each name."""
    devices = (Device(key=f"guest-{number}", dimensions={"guest": name}) for number, name in enumerate(names))
    host = machine("desk", "linux", offer("page"), *(Offer(backend="page", device=each) for each in devices))
    request = RunRequest(backends=backends, on=on, **options)
    return plan(request, cases, [(host, WorkerState.IDLE)], datetime.now(UTC))


def devices(result):
    return [target.device for target in result.run.targets]


def test_other_cases_go_to_every_guest():
    assert devices(planned("Pixel", cases=[PLAIN])) == ["page", "guest-0"]


@pytest.mark.parametrize("options", [{}, {"pool": True}, {"on": ("worker=desk",)}, {"on": ("id=*",)}])
def test_a_guest_that_is_not_named_is_left_out_with_a_note(options):
    result = planned("Ann's phone", "Ann's phone 2", cases=[PLAIN, NODE], **options)

    assert (devices(result), result.run.pools) == (["page"], {})
    assert any("""--on 'guest=Ann'"'"'s phone'""" in note for note in result.notes)


@pytest.mark.parametrize("glob", ["guest=*", "guest=Pixe?", "guest=Pixel*", "guest=[P]ixel"])
def test_a_glob_names_no_guest(glob):
    with pytest.raises(BadInput, match="only if the run names it exactly, as in --on guest=Pixel"):
        planned("Pixel", on=(glob,))


def test_a_name_gives_the_model_to_that_guest_alone():
    assert devices(planned("Pixel", "Pixel 2", on=("guest=pixel",))) == ["guest-0"]
    assert devices(planned("Pixel", "Pixel 2", on=("guest=Pixel", "guest=*"))) == ["guest-0"]
    with pytest.raises(BadInput, match=r"--on guest=\*2 would add nothing .* --on 'guest=Pixel 2'"):
        planned("Pixel", "Pixel 2", on=("guest=Pixel", "guest=*2"))


@pytest.mark.parametrize(("names", "glob"), [(("Pixel", "pixel"), "guest=Pixel"), (("*", "iPad"), "guest=*")])
def test_a_guest_gains_nothing_by_its_choice_of_name(names, glob):
    with pytest.raises(BadInput, match="as in --on id=") as refusal:
        planned(*names, on=(glob,))

    advice = str(refusal.value).rpartition("--on ")[2].removesuffix(".")
    assert devices(planned(*names, on=(advice,))) == ["guest-0"]


def test_a_trial_brings_no_model_to_the_guest_of_another_run(tmp_path):
    run = planned("Pixel", on=("guest=*",), cases=[PLAIN]).run
    with closing(LocalFarm(tmp_path)) as farm:
        farm.store.create_run(run, [[PLAIN]])

        with pytest.raises(BadInput, match="a guest gets no model"):
            farm.trial(TrialRequest(parent=run.id, target=run.targets[0].id, jobs=(pack([NODE]),)))


def test_a_probe_page_takes_no_model():
    with pytest.raises(BadInput, match="takes no model"):
        probe_page([], [PLAIN, NODE])
