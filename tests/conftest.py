import logging
import signal
from contextlib import ExitStack, closing, contextmanager

import pytest
from hypothesis import HealthCheck, settings

from opfarm_orchestrator.logs import NOTES
from tests.support import needs
from tests.support.homes import Home

UNTIMED = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=60, database=None, **UNTIMED)
settings.load_profile("seeded")

# A shell has its background jobs ignore Ctrl-C, and the commands under test would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

SLOW = (
    "tests/acceptance/systems/",
    "tests/acceptance/test_triage.py",
    "tests/acceptance/numerics/",
    "tests/acceptance/test_farm_faults.py",
    "tests/install/",
    "tests/worker/backends/browser/",
    "tests/acceptance/",
    "tests/docs/",
    "tests/orchestrator/",
    "tests/worker/",
)
WIDE = (
    "tests/install/",
    "tests/deploy/test_deploy.py::test_the_windows_script_parses",
    "tests/deploy/test_deploy.py::test_the_windows_script_finds",
    "tests/deploy/test_deploy.py::test_compose_accepts",
    "tests/deploy/test_gates.py::test_actionlint",
    "tests/orchestrator/joining/installer/test_lines.py",
    "tests/acceptance/test_triage.py",
    "tests/acceptance/test_builds.py::test_a_published_version",
    "tests/acceptance/test_minilm.py",
    "tests/acceptance/systems/",
    "tests/acceptance/test_tfjs.py",
    "tests/acceptance/numerics/test_onnx_node_tests.py",
    "tests/acceptance/numerics/test_published_faults.py",
    "tests/acceptance/numerics/test_drawn_cases.py::test_a_thousand_cases_find",
    "tests/worker/backends/browser/test_tfjs.py",
    "tests/worker/backends/browser/test_ort_web.py",
    "tests/worker/backends/browser/test_webnn.py",
    "tests/worker/backends/test_jax.py",
    "tests/worker/backends/test_torch.py",
    "tests/worker/backends/test_onnxruntime_oldest.py",
    "tests/worker/backends/test_onnxruntime.py::test_a_refusal_that_only_the_optimiser",
    "tests/orchestrator/triage/test_page.py::test_a_page_holds_the_build_that_its_spec_names",
)
"""These download libraries, browsers or packages, and so belong to `make test-wide`."""


def pytest_addoption(parser):
    parser.addoption("--without-wpt", action="store_true", help="skip what reads the Web Platform Tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The slow files go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in SLOW])
    for item in items:
        if "wpt_data" in item.fixturenames:
            item.add_marker("wpt")
        if item.nodeid.startswith(WIDE):
            item.add_marker("wide")


@pytest.fixture(scope="session")
def wpt_data(pytestconfig):
    if pytestconfig.getoption("--without-wpt"):
        pytest.skip("--without-wpt was given")
    return needs.outside_data("wpt-webnn")


@pytest.fixture(autouse=True)
def _usual_logging():
    """A command that an earlier test ran in this process has silenced warnings, and logs to a closed file."""
    for logger in (logging.getLogger(), logging.getLogger(NOTES)):
        logger.handlers = [each for each in logger.handlers if type(each) is not logging.StreamHandler]
        logger.propagate = True
    logging.getLogger().setLevel(logging.WARNING)
    for name in ("opfarm_results", "opfarm_worker", "opfarm_orchestrator", NOTES):
        logging.getLogger(name).setLevel(logging.NOTSET)


@contextmanager
def _homes_in(folder):
    with ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(closing(Home(folder / name, **options)))


@pytest.fixture
def homes(tmp_path):
    """Makes homes by name, and afterwards ends every process that was started in them."""
    with _homes_in(tmp_path) as make:
        yield make


@pytest.fixture(scope="module")
def module_homes(tmp_path_factory):
    with _homes_in(tmp_path_factory.mktemp("module")) as make:
        yield make


@pytest.fixture
def opfarm(homes):
    return homes("user")
