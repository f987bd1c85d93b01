from pydantic import TypeAdapter

from opfarm_orchestrator.coordination.fleet import Presence
from opfarm_orchestrator.protocol import WorkerView
from opfarm_orchestrator.serving.api.worker_list import WorkerList
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.messages import Heartbeat


def inventory(backend):
    return Inventory(offers=[Offer(backend=backend, device=Device(key="cpu", dimensions={}))])


def test_the_list_follows_states_inventories_and_members():
    listing = WorkerList()
    first, second = Presence("a", 'a "}', inventory("numpy")), Presence("b", "b")

    def listed(*fleet, jobs=0):
        views = [presence.view(jobs, now=0) for presence in fleet]
        assert TypeAdapter(list[WorkerView]).validate_json(listing.json(views)) == views
        return [[target.backend for target in view.targets] for view in views]

    assert listed(first, second) == listed(first, second, jobs=2) == [["numpy"], []]
    first.hear(Heartbeat(incarnation="1", slots=1, inventory=inventory("wgpu")), now=0)
    assert listed(first) == [["wgpu"]]
    assert listed() == []
