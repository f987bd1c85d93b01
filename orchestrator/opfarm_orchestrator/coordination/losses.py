"""Remembers the devices that a worker has lost, so that a GPU cannot drop out of later runs unseen."""

from opfarm_worker.protocol.inventory import GUEST, MAX_OFFERS, Inventory, Offer


def with_losses(old: Inventory, new: Inventory) -> Inventory:
    """The new inventory, with what the old one had or lacked and it does not have.

    Guests come and go, and what the worker's owner has since excluded is no loss either.
    """
    found = set(map(_place, new.offers))
    lost = [
        offer
        for offer in (*old.lost, *old.offers)
        if _place(offer) not in found and GUEST not in offer.device.dimensions and _is_wanted(offer, new)
    ]
    return new.model_copy(update={"lost": tuple(lost[-MAX_OFFERS:])})


def _place(offer: Offer) -> tuple[str, str, str]:
    return offer.backend, offer.device.variant, offer.device.key


def _is_wanted(offer: Offer, inventory: Inventory) -> bool:
    names = offer.backend, f"{offer.backend}:{offer.device.variant}"
    return not inventory.only or any(name in inventory.only for name in names)
