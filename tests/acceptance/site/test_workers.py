"""The site's pages of workers and devices."""

import re

from playwright.sync_api import expect

from opfarm_orchestrator.planning.pools import pooled
from opfarm_results.records.records import Target
from tests.acceptance.site.visits import (
    WORKER,
    button,
    log_in,
    store_of,
)
from tests.results.samples import case, stored
from tests.support.pages import HOSTILE, rows


def test_workers_devices_and_adding_a_machine(farm, page):
    log_in(page, farm, farm.invite("operator"), "#page=workers")

    expect(page.locator(".workers h2")).to_have_text(WORKER)
    page.get_by_role("button", name="Add a machine").click()
    invite = page.locator(".invitation .command code").first.inner_text().split()[-1]
    assert farm.call("GET", "/join", headers={"Authorization": f"Bearer {invite}"})["role"] == "worker"
    device = farm.call("GET", "/report", params={"run": farm.first})["devices"][0]["name"]
    page.locator(".workers a").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(device)
    expect(page.get_by_text(rf"{HOSTILE}\u202e")).to_be_visible()
    page.get_by_role("link", name=farm.first).click()
    expect(page.locator(".device-name")).to_have_text(device)
    page.get_by_role("link", name="All devices").click()
    expect(rows(page)).to_have_text(["abs", "cos"])


def test_a_devices_page_has_its_pooled_runs_and_keeps_kernels_apart(farm, page, visit):
    own = Target.model_validate(farm.worker(WORKER)["targets"][0])
    kernel = own.model_copy(update={"id": "k", "dimensions": own.dimensions | {"kernel": "abs=mine.wgsl"}})
    twin = own.model_copy(update={"id": "twin", "worker": "twin", "worker_id": "id-twin"})
    stranger = own.model_copy(update={"id": "far", "worker": "far", "worker_id": "id-far"})
    pooling = pooled([own, twin], {own.worker_id: {}})
    (pool,), cases = pooling.targets, [case("abs/float32/a")]
    visit("#page=workers")
    page.locator(".workers a").click()
    expect(page.get_by_role("link", name=farm.first)).to_be_visible()

    with store_of(farm) as store:
        stored(store, "of others", cases, (pool, 0), pools={pool.id: (stranger, twin)})
        stored(store, "with a kernel", cases, (own, 0), (kernel, 99))
        stored(store, "in a pool", cases, (pool, 0), pools=pooling.pools)

    expect(page.locator(".own tr", has_text="in a pool")).to_contain_text(f"pooled over {WORKER} and twin")
    expect(page.locator(".own tr", has_text="with a kernel")).to_have_text([re.compile("numpy1/1")])
    expect(page.locator(".kernels tbody tr")).to_have_text([re.compile("abs=mine.wgsl.*0/1.*1 failed")])
    expect(page.get_by_text("of others")).to_have_count(0)
    page.get_by_role("link", name="in a pool").click()
    expect(page.locator(".device-name")).to_contain_text("pool")


def test_an_offline_worker_is_noted_as_absent_until_it_is_drained(farm, page, visit, laptop):
    farm.join("laptop", "--backend", "numpy", home=laptop).worker.process.terminate()
    visit("#page=workers")
    card, note = page.locator(".workers li", has_text="laptop"), page.locator(".launched")
    expect(card.locator(".status")).to_have_text(["offline"])
    expect(card).to_contain_text("Runs count it as absent")

    page.goto(f"{farm.url}/#page=launch")
    page.get_by_label("Cases").fill("abs/*")
    button(page, "Launch").click()
    expect(page.locator(".title")).to_contain_text("complete, with 1 worker absent")
    page.reload()
    expect(note).to_contain_text("opfarm workers drain laptop")
    with page.context.new_page() as other_tab:
        other_tab.goto(page.url)
        expect(other_tab.locator(".scores li", has_text="laptop")).to_contain_text("absent")

    page.get_by_role("link", name="Workers").click()
    card.get_by_role("button", name="Drain").click()
    expect(card.locator(".status")).to_have_text(["offline", "drained"])
    expect(card.get_by_role("button", name="Resume")).to_be_focused()
    card.get_by_role("link").click()
    expect(page.locator(".title .status")).to_have_text(["offline", "drained"])
    farm.call("POST", "/workers/laptop/resume")
    expect(page.locator(".title .status")).to_have_text(["offline"])


def test_a_run_that_is_going_names_its_absent_worker_to_any_reader(farm, page, visit, drained):
    own = Target.model_validate(farm.worker(WORKER)["targets"][0])
    with store_of(farm) as store:
        stored(store, "short of one", [case("abs/float32/a")], (own, None), absent=("mac",))
    farm.call("POST", "/runs/short of one/resume")

    visit("#page=run&run=short of one")

    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".launched")).to_contain_text("Absent: mac")
