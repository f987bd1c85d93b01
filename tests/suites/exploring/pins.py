"""A few drawn ids of every operator and type, each with the digest of what it draws. No line ever changes.

To record a new operator or type: python -m tests.suites.exploring.pins
What a released id draws may not change. A generator that is to draw otherwise needs a new edition.
"""

import hashlib
from pathlib import Path

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.exploring.stream import named
from opfarm_suites.operators import OPERATORS

PINS = Path(__file__).with_name("pins.txt")
EACH = 4


def ids():
    """Those that the newest edition should have on record."""
    return [
        Origin.drawn(Dice(f"pins/{name}/{dtype}/{number}"), name, dtype).id
        for name, operator in OPERATORS.items()
        for dtype in operator.dtypes
        for number in range(EACH)
    ]


def digest_of(case_id):
    members = " ".join(f"{case.id} {case.digest}" for case in named(case_id))
    return hashlib.sha256(members.encode()).hexdigest()[:12]


def recorded():
    return dict(line.split() for line in PINS.read_text("utf-8").splitlines()) if PINS.exists() else {}


if __name__ == "__main__":
    pins = recorded()
    pins |= {case_id: digest_of(case_id) for case_id in ids() if case_id not in pins}
    PINS.write_text("".join(f"{name} {pins[name]}\n" for name in sorted(pins)), "utf-8", newline="\n")
