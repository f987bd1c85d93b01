"""A run's pages on the site, and comparisons."""

import re

import pytest
from playwright.sync_api import expect

from tests.acceptance.site.visits import (
    WORKER,
    button,
    finished,
    launched,
    log_in,
    select_text,
    selection,
    store_of,
    token,
)
from tests.results.model_samples import BAD_SQRT, PASSING, model
from tests.results.samples import batch, case, stored, target
from tests.support.pages import assert_readable_in_light_and_dark, cells, rows


def test_a_run_is_followed_cancelled_and_resumed(farm, page):
    log_in(page, farm, token(farm, "follower"), "#page=workers")
    page.get_by_role("button", name="Drain").click()
    expect(page.locator(".workers .status")).to_have_text("drained")
    run = farm.call("POST", "/runs", json={"cases": ["abs/*"], "absent": True})["run"]

    page.get_by_role("link", name="Runs").click()
    page.get_by_role("link", name=run).click()
    expect(page.get_by_text("waiting: drained")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".title")).to_contain_text("; cancelled.")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    farm.call("POST", f"/workers/{farm.worker(WORKER)['id']}/resume")
    expect(page.locator(".scores")).to_contain_text("all passed")


def test_a_report_follows_its_run_whoever_changes_that(farm, page, visit, drained):
    run = launched(farm, cases=["abs/*"], absent=True)
    farm.call("POST", f"/runs/{run}/cancel")
    visit(f"#page=run&run={run}")
    expect(page.locator(".title")).to_contain_text("; cancelled.")

    farm.call("POST", f"/runs/{run}/resume")
    page.get_by_role("link", name="Results so far").click()
    expect(page.locator(".title")).to_contain_text("; running.")
    drained()
    expect(page.locator(".title")).to_contain_text("; complete.")
    expect(page.locator(".scores")).to_contain_text("all passed")
    farm.call("POST", "/prune", json={"runs": [run]})
    expect(page.locator(".warning")).to_contain_text(run)


@pytest.mark.parametrize("doing", ["typing", "selecting", "choosing a download"])
def test_a_report_that_is_being_read_offers_newer_results(farm, page, visit, drained, doing):
    run = launched(farm, cases=["abs/*"], absent=True)
    visit(f"#page=run&run={run}&partial=1")
    expect(page.locator(".title")).to_contain_text("; running.")
    if doing == "typing":
        page.get_by_label("Operator").fill("ab")
    elif doing == "selecting":
        select_text(page.get_by_role("heading", level=1))
    else:
        page.get_by_text("Download").click()

    drained()
    farm.await_end(run)
    expect(button(page, "Show the latest")).to_be_visible()

    expect(page.locator(".title")).to_contain_text("; running.")
    if doing == "typing":
        expect(page.get_by_label("Operator")).to_be_focused()
    elif doing == "selecting":
        assert run in selection(page)
    else:
        expect(page.get_by_role("link", name="JSON")).to_be_visible()
    button(page, "Show the latest").click()
    expect(page.locator(".title")).to_contain_text("; complete.")
    expect(page.get_by_label("Operator")).to_have_value("ab" if doing == "typing" else "")
    expect(button(page, "Show the latest")).to_be_hidden()


def test_back_steps_through_a_reports_views_and_then_leaves_it(farm, page, visit):
    visit()
    page.get_by_role("link", name=farm.first).click()
    page.get_by_label("Operator").press_sequentially("cos")
    expect(rows(page)).to_have_text(["cos"])
    page.locator(".scores a").click()
    expect(page.locator(".device-name")).to_be_visible()

    for shown in (["cos"], ["abs", "cos"]):
        page.go_back()
        expect(rows(page).filter(visible=True)).to_have_text(shown)
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Runs")


def test_a_cell_is_not_opened_on_rows_that_have_moved(farm, page, visit):
    visit("#page=run&run=first")

    def fewer(route):
        """As an exploration's page asks, once the run has kept more cases."""
        route.continue_(url=re.sub(r"cases=\d+", "cases=1", route.request.url))

    page.route("**/site/row?*", fewer, times=1)

    cells(page, "cos").click()

    expect(page.get_by_role("alert")).to_contain_text(
        "The cell could not be opened. The run has gained cases"
    )
    cells(page, "cos").click()
    expect(page.get_by_role("dialog")).to_contain_text("cos/float32/")
    expect(page.locator(".alerts .problem")).to_be_empty()


def test_lists_gain_new_runs_and_keep_the_selection_and_the_focus(farm, page, visit):
    old = finished(farm, cases=["sin/*"])
    visit(f"#page=run&run={old}")
    cells(page, "sin").first.click()
    page.get_by_role("link", name="History").click()

    for view in (page.url, f"{farm.url}/#page=runs"):
        page.goto(view)
        page.get_by_role("link", name=old).focus()
        select_text(page.get_by_role("link", name=old))
        new = finished(farm, cases=["sin/*"])
        expect(page.locator("tbody tr").first).to_contain_text(new)
        expect(page.get_by_role("link", name=old)).to_be_focused()
        assert selection(page) == old


def test_a_comparison_gains_results_and_keeps_its_runs_and_what_was_folded(farm, page, visit):
    cases = [case("abs/float32/a"), case("abs/float32/b")]
    with store_of(farm) as store:
        stored(store, "good", cases, (target("t"), 0, 0))
        stored(store, "worse", cases, (target("t"), 99, None))
        visit("#page=diff")
        page.locator(".changes summary", has_text="regression: 1").click()
        store.add(batch({1: 99}, run="worse", target="t"))
        stored(store, "later", cases, (target("t"), 0, 0))

    expect(page.locator("select").last.locator("option", has_text="later")).to_have_count(1)
    expect(page.locator(".changes summary")).to_contain_text("regression: 2")
    expect(page.locator("select").last).to_have_value("worse")
    expect(page.locator(".changes")).to_have_js_property("open", False)


@pytest.mark.parametrize(
    ("label", "in_name"),
    [(None, ""), ("nightly", "-nightly"), ('größe हिंदी"; a=/b\r\nX: \u202e%41', "-größe-हिंदी-a-b-X-41")],
)
def test_a_download_is_named_after_its_run(farm, page, visit, label, in_name):
    run = finished(farm, cases=["abs/*"], label=label)
    visit(f"#page=run&run={run}")
    page.get_by_text("Download").click()

    for text, ending in {"JSON": ".json", "CSV of the matrix": "-matrix.csv", "Bundle": ".zip"}.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=text).click()
        assert download.value.suggested_filename == f"opfarm-{run}{in_name}{ending}"


def test_compare_puts_the_older_run_first_from_whichever_run_it_is_opened(farm, page):
    for _ in range(2):
        farm.await_end(farm.call("POST", "/runs", json={"cases": ["abs/*"]})["run"])
    latest, previous, *_ = ids = [run["id"] for run in farm.call("GET", "/runs")]
    log_in(page, farm, token(farm, "comparer"))

    for opened, (old, new) in {farm.first: (farm.first, ids[-2]), latest: (previous, latest)}.items():
        page.goto(f"{farm.url}/#page=run&run={opened}")
        page.locator("main").get_by_role("link", name="Compare").click()
        expect(page.get_by_label("From")).to_have_value(old)
        expect(page.locator("select").last).to_have_value(new)
        expect(page.get_by_text("No change on 1 target")).to_be_visible()
    page.goto(f"{farm.url}/#page=diff&old={latest}&new={previous}")
    expect(page.get_by_text("goes back in time")).to_be_visible()


@pytest.mark.parametrize(("key", "focused"), [("Enter", "old"), ("Tab", "new")])
def test_choosing_a_run_to_compare_by_keyboard_keeps_the_focus(farm, page, visit, key, focused):
    with store_of(farm) as store:
        first, second, third = (
            stored(store, f"{key}-{n}", [case("abs/float32/a")], (target("t"), ulp)).id
            for n, ulp in enumerate((0, 99, 99))
        )
    visit(f"#page=diff&old={second}&new={third}")

    page.get_by_label("From").press("ArrowDown")
    page.keyboard.press(key)

    expect(page).to_have_url(re.compile(f"old={first}"))
    expect(page.locator(".changes summary")).to_contain_text("regression: 1")
    expect(page.locator(f"select[name={focused}]")).to_be_focused()


def test_a_models_new_culprit_opens_from_the_comparison(farm, page):
    with store_of(farm) as store:
        stored(store, "before", model(), (target("a"), *PASSING))
        stored(store, "after", model(), (target("a"), *BAD_SQRT))
    log_in(page, farm, token(farm, "model reader"), "#page=diff&old=before&new=after")

    expect(page.get_by_text("m.onnx: pass -> fail. New culprits: /layer/1 and /layer/3.")).to_be_visible()
    page.get_by_role("link", name="/layer/3").click()
    expect(page.get_by_role("dialog")).to_contain_text("got 1.002")
    page.keyboard.press("Escape")
    expect(page.locator(".along")).to_be_visible()
    expect(page).not_to_have_url(re.compile("case="))


def test_the_list_and_the_comparison_show_an_absent_worker(farm, page):
    desk, mac = target("a"), target("b", worker="mac")
    with store_of(farm) as store:
        stored(store, "lacking", [case("abs/float32/a")], (desk, 0), absent=("mac",), offline=(mac,))
        stored(store, "whole", [case("abs/float32/a")], (desk, 0), (mac, 0))
    log_in(page, farm, token(farm, "reader"))

    expect(page.locator("tr", has_text="whole").locator(".status.good")).to_have_text("complete")
    expect(page.locator("tr", has_text="lacking").locator(".status.mixed")).to_have_text(
        "complete, 1 worker absent"
    )
    page.goto(f"{farm.url}/#page=diff&old=lacking&new=whole")
    expect(page.get_by_text("The comparison is incomplete")).to_be_visible()
    expect(page.get_by_text("Absent from lacking, so not compared: mac.")).to_be_visible()


def test_the_site_is_readable_in_light_and_dark(farm, page, visit):
    visit("#page=workers")
    expect(page.locator(".workers")).to_be_visible()
    assert_readable_in_light_and_dark(page)

    page.get_by_role("link", name="Runs").click()
    expect(link := page.get_by_role("link", name=farm.first)).to_be_visible()
    assert_readable_in_light_and_dark(page)

    link.click()
    expect(page.locator(".scores")).to_be_visible()
    assert_readable_in_light_and_dark(page)
