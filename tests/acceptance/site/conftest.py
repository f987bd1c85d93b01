"""One farm and one browser for the site's tests. Each test leaves the farm's workers as it found them."""

from contextlib import ExitStack, closing
from itertools import count

import pytest

from tests.acceptance.site.visits import WORKER, finished, log_in, token
from tests.support.farms import Farm
from tests.support.homes import Home
from tests.support.pages import HOSTILE, chromium, watched_page

_serial = count()


@pytest.fixture(scope="package")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:

        def homes(name):
            return stack.enter_context(closing(Home(folder / name)))

        farm = Farm(homes)
        farm.url = f"https://127.0.0.1:{farm.port}"
        farm.join(WORKER, "--backend", "numpy", "--tag", f"note={HOSTILE}\u202e", home=homes("worker"))
        farm.first = finished(farm, cases=["cos/*", "abs/*"], label="first")
        yield farm


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser, tolerated=(400, 401, 403, 503), ignore_https_errors=True) as page:
        page.clock.install()
        yield page


@pytest.fixture
def visit(farm, page):
    """Logs the page in as an operator, at a view."""
    return lambda view="": log_in(page, farm, token(farm, f"operator {next(_serial)}"), view)


@pytest.fixture
def drained(farm):
    """Keeps runs that wait for the worker from moving, until the test calls this."""
    path = f"/workers/{farm.worker(WORKER)['id']}"
    farm.call("POST", f"{path}/drain")
    yield lambda: farm.call("POST", f"{path}/resume")
    for run in farm.call("GET", "/runs"):
        if run["state"] == "running":
            farm.call("POST", f"/runs/{run['id']}/cancel")
    farm.call("POST", f"{path}/resume")


@pytest.fixture
def laptop(farm, opfarm):
    """The home of a second worker, which has yet to join under that name."""
    yield opfarm
    farm.call("DELETE", "/workers/laptop")
