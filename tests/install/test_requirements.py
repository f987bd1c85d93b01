import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.needs import ROOT


@pytest.mark.parametrize(("machine", "taken"), [("x86_64", "48.0.1"), ("arm64", "51.0.1")])
def test_a_mac_gets_a_cryptography_that_has_a_wheel_for_it(machine, taken):
    """48.0.1 is the last release with a wheel for Intel Macs."""
    declared = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    releases = ["48.0.1", "49.0.0", "51.0.1"]
    for each in declared:
        if each.name == "cryptography" and (not each.marker or each.marker.evaluate(mac)):
            releases = list(each.specifier.filter(releases))
    assert releases[-1] == taken
