import gzip

import pytest
from pydantic import TypeAdapter

from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.protocol import WorkerView
from opfarm_orchestrator.serving.api.worker_list import WorkerList
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.messages import Heartbeat, Quarantine


def inventory(backend):
    return Inventory(offers=[Offer(backend=backend, device=Device(key="cpu", dimensions={}))])


def test_the_list_follows_states_inventories_and_members():
    listing = WorkerList()
    first, second = Presence("a", 'a "}', inventory("numpy")), Presence("b", "b")

    def listed(*fleet, jobs=0):
        views = [presence.view(jobs, now=0) for presence in fleet]
        assert TypeAdapter(list[WorkerView]).validate_json(listing.response(views, "").body) == views
        return [[target.backend for target in view.targets] for view in views]

    assert listed(first, second) == listed(first, second, jobs=2) == [["numpy"], []]
    first.hear(Heartbeat(incarnation="1", slots=1, inventory=inventory("wgpu")), now=0)
    assert listed(first) == [["wgpu"]]
    assert listed() == []


def test_a_view_shows_what_has_changed_since_the_last():
    presence, listing = Presence("a", "a", inventory("numpy")), WorkerList()
    listing.response([presence.view(0, now=0)], "")

    sick = Quarantine(target="a/numpy", spec="numpy", reason="it crashed")
    presence.hear(Heartbeat(incarnation="1", slots=1, quarantined=[sick]), now=0)
    presence.drained = True
    presence.take_inventory(presence.inventory.model_copy(update={"lost": inventory("wgpu").offers}))

    body = listing.response([presence.view(2, now=0)], "").body
    [view] = TypeAdapter(list[WorkerView]).validate_json(body)
    assert (view.state, view.drained, view.jobs, view.quarantined) == ("drained", True, 2, (sick,))
    assert (view.last_contact, len(view.lost)) == (presence.last_contact, 1)


@pytest.mark.parametrize(
    ("accepted", "compressed"),
    [("gzip, deflate", True), ("br, GZIP;q=0.5", True), ("identity", False), ("gzip; q=0.0, br", False)],
)
def test_it_is_compressed_only_for_those_who_take_that(accepted, compressed):
    views = [Presence("a", "a", inventory("numpy")).view(0, now=0)]
    plain, answer = (WorkerList().response(views, encodings) for encodings in ("", accepted))

    assert answer.headers.get("content-encoding") == ("gzip" if compressed else None)
    assert (gzip.decompress(answer.body) if compressed else answer.body) == plain.body
