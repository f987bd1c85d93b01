"""What a worker's owner allows, as the commands set it and show it."""

from tests.support.farms import Farm
from tests.support.homes import eventually

SMALL = ("--backend", "numpy")


def test_an_owner_changes_what_a_running_worker_allows_and_the_farm_shows_it(homes):
    farm = Farm(homes)
    lab = farm.join("lab", *SMALL, "--allow", "upgrades", "--allow", "Releases, builds")

    heading, row = farm.opfarm("workers").stdout.splitlines()
    assert row[heading.index("ALLOWS") :].startswith("releases,builds,upgrades ")

    assert "lab allows releases." in lab("allow", "releases").stderr
    eventually(lambda: farm.worker("lab")["allows"] == ["releases"], "the change")

    assert "releases" in lab("allow", "release", status=2).stderr
    assert "no other kind" in lab("allow", "nothing", "builds", status=2).stderr
    assert "lab allows releases." in lab("allow").stderr

    saved = lab.path / "worker.json"
    whole = saved.read_bytes()
    saved.write_bytes(whole[:-2])
    eventually(lambda: farm.worker("lab")["allows"] == [], "a damaged file to allow nothing")
    saved.write_bytes(whole)
    lab.worker.end()

    assert "lab allows releases." in lab("join", farm.invite(), "--no-work").stderr
    other = Farm(lambda name: homes(f"other-{name}"))
    lab("join", other.invite(), "--no-work", "--name", "lab", *SMALL)
    assert "lab allows no host code." in lab("allow").stderr


def test_a_home_that_has_not_joined_has_nothing_to_allow(opfarm):
    assert "has not joined a farm" in opfarm("allow", "builds", status=2).stderr
