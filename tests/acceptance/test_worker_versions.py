"""Workers on different versions of opfarm that speak the same protocol."""

import json
from importlib.metadata import version

from tests.support.farms import Farm
from tests.support.homes import eventually

OURS, THEIRS = version("opfarm"), "0.0.9"
CASES = ("--case", "neg/float32/*", "--backend", "numpy")


def install(home, number):
    """What pip would leave for that version, ahead of the real one on the path."""
    (info := home.folder / f"opfarm-{number}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: opfarm\nVersion: {number}\n")
    info.rename(home.plugins / info.name)


def test_the_version_is_listed_recorded_and_keeps_a_worker_out_of_the_pool(homes):
    farm, old = Farm(homes), homes("old")
    install(old, THEIRS)
    farm.join("old", "--backend", "numpy", home=old)
    first, _ = (farm.join(name, "--backend", "numpy") for name in ("a", "b"))

    listed = json.loads(farm.opfarm("workers", "--json").stdout)
    assert {worker["name"]: worker["version"] for worker in listed} == {"a": OURS, "b": OURS, "old": THEIRS}
    said = farm.opfarm("run", *CASES, "--pool", "--check").stderr
    assert f"on old differs from a and b in opfarm_version ({THEIRS}, not {OURS})" in said
    recorded = {
        each["worker"]: each["dimensions"]["opfarm_version"] for each in farm.opfarm.report()["targets"]
    }
    assert recorded == {"pool": OURS, "old": THEIRS}

    install(first, "7.0")
    mixed = f"{OURS} with 7.0 installed"
    eventually(lambda: farm.worker("a")["version"] == mixed, "the upgrade to show")
    farm.server.kill()
    old.worker.kill()
    farm.serve()
    assert farm.worker("old")["version"] == THEIRS


def test_a_local_run_records_it_too(opfarm):
    opfarm("run", *CASES)

    assert [target["dimensions"]["opfarm_version"] for target in opfarm.report()["targets"]] == [OURS]
