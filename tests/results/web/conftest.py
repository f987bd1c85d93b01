"""One browser for all tests of the report, and one page for each file of them. It has no network."""

from itertools import count

import pytest

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.confirmation import Confirmation
from tests.results.samples import case, element, measured, stored, target
from tests.support.pages import DESKTOP, chromium, watched_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_page(browser):
    requests = []
    with watched_page(browser, offline=True) as page:
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert {url.partition(":")[0] for url in requests} == {"file"}


@pytest.fixture
def show(shared_page, store, tmp_path):
    """Opens a run's report anew, at a view."""
    serial = count()

    def show(made, view="", *, window=DESKTOP, profile=None, **options):
        path = tmp_path / f"report-{next(serial)}.html"
        path.write_bytes(reports.render(Matrix.load(store, [made], profile=profile), "html", **options))
        shared_page.set_viewport_size(window)
        shared_page.goto(path.as_uri() + view)
        shared_page.locator("h1").wait_for()
        return shared_page

    return show


@pytest.fixture
def sample(store):
    cases = [
        case("abs/float32/usual"),
        case("cos/float32/usual"),
        case("cos/float32/huge", ordinary=False),
        case("pow 5/float32/usual"),
        case("add/int64/usual"),
    ]
    huge = measured(
        8388608, element(222031360, 0.5, 1, 8388608), histogram=(7, 0, 0, 93), binades={27: 8388608, 3: 2}
    )
    gpu = target("gpu", "wgpu:vulkan", device="0", device_name="lavapipe", os="macos")
    columns = [
        (target("numpy"), 0, 1, measured(1, binades={27: 1}), 40, 0),
        (gpu, 0, 3, huge, ("crash", "killed by SIGSEGV\nlast words"), 2**53 + 1),
    ]
    made = stored(store, "r1", cases, *columns)
    store.confirm(
        "r1", "gpu", [(Confirmation(target="gpu", case=2, nature="flaky", failed=2, tries=5), None)]
    )
    return made
