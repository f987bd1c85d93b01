from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec


def machine(*keys, driver="1", os_version="13.3"):
    options = {"float16": ("float32", "native")}
    devices = [
        Device(variant="metal", key=key, dimensions={"driver": driver}, options=options) for key in keys
    ]
    offers = tuple(Offer(backend="wgpu", device=device) for device in devices)
    return Inventory(machine={"os_version": os_version}, offers=offers)


def targets(inventory, text="wgpu"):
    spec = Spec.parse(text)
    offers = [offer for offer in inventory.offers if offer.fits(spec)]
    return {offer.device.key: inventory.target(offer, spec, worker_id="1", worker="mac") for offer in offers}


def test_ids_tell_devices_apart_whatever_their_order():
    forward, backward = targets(machine("a", "b")), targets(machine("b", "a"))

    assert forward == backward
    assert forward["a"].id != forward["b"].id


def test_a_default_that_is_spelled_out_names_the_same_target():
    assert targets(machine("a"), "wgpu:metal,float16=float32") == targets(machine("a"))
    assert targets(machine("a"), "wgpu,float16=native")["a"].id != targets(machine("a"))["a"].id


def test_an_update_keeps_the_id_but_cannot_serve_the_old_column():
    old = targets(machine("a"))["a"]

    assert machine("a").setup(old).options == {"float16": "float32"}
    for updated in (machine("a", driver="2"), machine("a", os_version="14.7")):
        assert targets(updated)["a"].id == old.id
        assert updated.setup(old) is None
