"""Where a worker's home is: the signs that tell one machine from another that looks the same.

A clone that differs in too few of them, and starts while the original is off, looks like a reboot. It
becomes the worker, and the original is then refused.
"""

import hashlib
import platform
import re
from collections.abc import Iterable
from pathlib import Path

import psutil
from pydantic import Field

from opfarm_suites.record import Record
from opfarm_worker.machine import hostname, windows
from opfarm_worker.machine.reading import file_text, output

# A clone gets new cards from its hypervisor, and a reboot does not. Hyper-V is not here, since WSL's change.
_HYPERVISORS = ("525400", "bc2411", "005056", "000c29", "080027", "00163e", "001c42")
_MOST_CARDS = 64


class Place(Record):
    """It holds only hashes. A sign that the machine does not have is empty, and proves nothing."""

    hardware: frozenset[str] = Field(default=frozenset(), max_length=_MOST_CARDS)
    """A Mac's own id, or the network cards of a virtual machine."""
    cards: frozenset[str] = Field(default=frozenset(), max_length=_MOST_CARDS)
    system: str = ""
    """The id that the operating system got when it was installed."""
    host: str = ""
    folder: str = ""
    lock: str = ""
    """Equal only for one folder within one boot, where the home's lock keeps a second worker out."""

    def is_other_machine(self, other: "Place") -> bool:
        """Each lesser sign can change alone: a container's name, a laptop's dock, a stateless system's id."""
        return _differ(self.hardware, other.hardware) or self._changes(other) >= 2

    def is_same(self, other: "Place") -> bool:
        return self.folder == other.folder and not self._changes(other) and not self.is_other_machine(other)

    def shares_lock(self, other: "Place") -> bool:
        return self.lock == other.lock and self.is_same(other)

    def _changes(self, other: "Place") -> int:
        texts = ((self.system, other.system), (self.host, other.host))
        return _differ(self.cards, other.cards) + sum(bool(a and b and a != b) for a, b in texts)


def place_of(home: Path, salt: str) -> Place:
    """With `salt`, the hashes mean nothing to any other farm."""

    def hashed(text: str) -> str:
        data = f"{salt}\0{text}".encode(errors="backslashreplace")
        return hashlib.sha256(data).hexdigest()[:16] if text else ""

    cards = sorted(_cards())[:_MOST_CARDS]
    if platform.system() == "Darwin":
        hardware = platform_uuids(output("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice"))
    else:
        hardware = cards if all(card.startswith(_HYPERVISORS) for card in cards) else []
    boot = file_text("/proc/sys/kernel/random/boot_id") or str(round(psutil.boot_time() / 10))
    folder = home.stat()
    return Place(
        hardware=frozenset(map(hashed, hardware)),
        cards=frozenset(map(hashed, cards)),
        system=hashed(file_text("/etc/machine-id").strip() or windows.machine_guid()),
        host=hashed(hostname()),
        folder=hashed(str(home.resolve())),
        lock=hashed(f"{boot} {folder.st_dev} {folder.st_ino}"),
    )


def platform_uuids(ioreg: str) -> list[str]:
    return re.findall(r'"IOPlatformUUID" = "([^"]+)"', ioreg)


def _cards() -> set[str]:
    """The lasting addresses of network cards. Bridges, tunnels and containers make theirs up."""
    if platform.system() == "Linux":
        return linux_cards(Path("/sys/class/net"))
    links = (
        each for card in psutil.net_if_addrs().values() for each in card if each.family == psutil.AF_LINK
    )
    given = _plain(link.address for link in links)
    return {card for card in given if card.startswith(_HYPERVISORS) or not int(card[:2], 16) & 2}


def linux_cards(net: Path) -> set[str]:
    real = (device.parent for device in net.glob("*/device"))
    lasting = (card for card in real if file_text(str(card / "addr_assign_type")).strip() == "0")
    return _plain(file_text(str(card / "address")) for card in lasting)


def _plain(addresses: Iterable[str]) -> set[str]:
    digits = (re.sub("[^0-9a-f]", "", address.lower()) for address in addresses)
    return {each for each in digits if len(each) == 12 and int(each, 16)}


def _differ(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    return bool(ours and theirs) and ours.isdisjoint(theirs)
