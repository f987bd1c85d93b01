"""The id and the digest of every built-in case, a line each. An addition adds lines, and changes none.

To record additions: python -m tests.suites.pins
A case's inputs may change only with NUMERICS_VERSION. Delete its line first.
"""

from pathlib import Path

from opfarm_suites.generators.catalog import DESCRIPTIONS, built_in

PINS = Path(__file__).with_name("pins.txt")


def current():
    cases = (case for name in DESCRIPTIONS for case in built_in(name).cases)
    return {" ".join(filter(None, (case.id, case.digest[:16], case.sequence))) for case in cases}


def recorded():
    return set(PINS.read_text("utf-8").splitlines())


if __name__ == "__main__":
    lines = sorted(recorded() | current())
    PINS.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")
