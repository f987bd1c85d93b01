"""A nightly exploration as its maintainer meets it: causes, both gates, and regression cases."""

import shlex

from tests.support.farms import Farm
from tests.support.homes import install_plugin

EXPLORE = "run", "--suite", "explore", "--backend", "lurking:a", "--count", "24", "--label", "nightly"
DRAWS = "--case", "max/int32/*", "--case", "sub/int32/*"


def test_a_known_cause_is_hidden_though_the_ids_differ_and_a_new_one_is_not(opfarm):
    install_plugin(opfarm.plugins, "lurking", "tests.support.backends.lurking:BACKEND")
    (opfarm.planted / "swaps_max").touch()

    first = opfarm(*EXPLORE, *DRAWS, "--seed", "1", "--against", "nightly", status=3).stdout
    assert "1.  max is wrong in " in first
    assert "\n2." not in first
    opfarm("expect", "-o", "known.toml")
    assert "Tracing" not in opfarm("causes").stderr

    second = opfarm(*EXPLORE, *DRAWS, "--seed", "2", "--against", "nightly").stdout
    assert "passed; 0 new causes, 1 known." in second
    assert "passed; 0 new causes, 1 known." in opfarm("wait", "--expect", "known.toml").stdout

    (opfarm.planted / "swaps_sub").touch()
    third = opfarm(*EXPLORE, *DRAWS, "--seed", "3", "--expect", "known.toml", status=1).stdout
    assert "1.  sub is wrong in " in third
    assert "max is wrong" not in third
    assert "1 new cause, 1 known" in opfarm("causes", "--against", "nightly~1", status=1).stdout

    opfarm(*shlex.split(next(line for line in third.splitlines() if "$ opfarm shrink" in line))[2:])
    assert (opfarm.folder / "repro-sub" / "report.md").exists()

    assert "Added 2 causes" in opfarm("causes", "--add-to", "mine.toml").stderr
    assert "It had 2 already" in opfarm("causes", "--add-to", "mine.toml").stderr
    assert "0/2" in opfarm("run", "mine.toml", "--backend", "lurking:a", "--no-confirm").stdout

    opfarm("expect", "nightly", "-o", "known.toml")
    assert (opfarm.folder / "known.toml").read_text().count("[[cause]]") == 2
    opfarm("causes", "nightly", "--expect", "known.toml")


def test_a_served_farm_keeps_the_causes_for_all_its_users(homes):
    farm = Farm(homes)
    farm.join("box", "--backend", "planted:skews")
    draws = "--suite", "explore", "--seed", "1", "--count", "6", "--case", "abs/int32/*"

    done = farm.opfarm("run", *draws, "--backend", "planted:skews")
    assert "1.  abs is " in done.stdout, done.stderr
    again = farm.opfarm("causes")
    assert "1.  abs is " in again.stdout
    assert "Tracing" not in again.stderr
