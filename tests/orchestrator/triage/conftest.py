from contextlib import closing

import pytest

from tests.orchestrator.triage.bench import Bench
from tests.support.homes import Home, install_plugin


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("bench") / "user")
    install_plugin(home.plugins, "unsteady", "tests.support.backends.unsteady:BACKEND")
    install_plugin(home.plugins, "fusing", "tests.support.backends.fusing:BACKEND")
    install_plugin(home.plugins, "lurking", "tests.support.backends.lurking:BACKEND")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in home.env.items():
            patch.setenv(name, value)
        patch.syspath_prepend(home.plugins)
        with closing(Bench(home)) as bench:
            yield bench
