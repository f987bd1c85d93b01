"""The site's launch form."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from opfarm_results.reports.formats import Format
from tests.acceptance.site.visits import (
    button,
    store_of,
)
from tests.support import browsers
from tests.support.pages import HOSTILE, cells, rows


def launch(page, cases, label):
    page.get_by_label("Cases").fill(cases)
    page.get_by_label("Label").fill(label)
    page.get_by_role("button", name="Launch").click()


def test_an_operator_launches_watches_reads_and_downloads(farm, page):
    page.goto(farm.opfarm("open").stdout.strip())
    page.get_by_role("link", name="New run").click()
    launch(page, "coss/*", HOSTILE)
    expect(page.locator("form .problem")).to_contain_text("cos/*")
    page.get_by_label("Profile").select_option("exact")
    page.get_by_label("Pool identical targets").check()
    launch(page, " cos/* \n\nabs/*\n", HOSTILE)

    expect(page.locator(".title")).to_contain_text("; complete.")
    expect(page.get_by_role("heading", level=1)).to_contain_text(HOSTILE)
    expect(page.get_by_text("Nothing to pool")).to_be_visible()
    expect(rows(page)).to_have_text(["abs", "cos"])
    page.get_by_label("Operator").fill("cos")
    expect(rows(page)).to_have_text(["cos"])
    page.get_by_text("Download").click()
    offered = {link.get_attribute("href").rpartition("=")[2] for link in page.locator(".menu a").all()}
    assert offered == set(Format) - {Format.TABLE}
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON").click()
    report = json.loads(Path(download.value.path()).read_bytes())
    assert (report["runs"][0]["label"], report["run"]["profile"]) == (HOSTILE, "exact")

    cells(page, "cos").click()
    expect(page.get_by_role("dialog")).to_contain_text("opfarm run --suite quick --case cos/float32/")
    page.get_by_role("link", name="History").click()
    expect(page.locator("tbody td:nth-child(4)")).to_have_text(["exact", "default"])
    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_text(f"No change on 1 target, in {len(report['results'])} results.")).to_be_visible()


def run_ids(farm):
    return [run["id"] for run in farm.call("GET", "/runs")]


def test_the_form_offers_a_new_browser_backend_and_keeps_what_was_typed(farm, page, visit, laptop):
    visit("#page=launch")
    page.get_by_label("numpy").check()
    page.get_by_label("Cases").fill("neg/")

    laptop.env |= browsers.chromium()
    farm.join("laptop", "--backend", "tfjs:cpu", home=laptop)

    expect(page.get_by_role("group", name="In a browser").get_by_role("checkbox")).to_have_count(1)
    page.keyboard.type("*")
    expect(page.get_by_label("Cases")).to_have_value("neg/*")
    page.get_by_label("tfjs:cpu").check()
    asked = []
    page.route(
        "**/site/question",
        lambda route: (asked.append(route.request.post_data_json), route.fulfill(status=503)),
    )
    button(page, "Launch").click()
    expect(page.locator("form .problem")).to_contain_text("503")
    assert asked[0]["backends"] == ["numpy", "tfjs:cpu"]
    page.get_by_role("link", name="Workers").click()
    page.locator(".workers li", has_text="laptop").get_by_role("link").click()
    expect(page.locator(".specs")).to_contain_text("tfjs:cpu")


@pytest.mark.parametrize(
    ("suite", "fields", "size"),
    [
        ("exhaustive", {"Cases": "abs/*"}, "256 exhaustive pieces, each of 2^24 inputs, on 1 target"),
        ("explore", {"Count": "12345", "Minutes": "5"}, "up to 12,345 new cases for 5 minutes on 1 target"),
    ],
)
def test_a_long_run_starts_only_once_its_size_is_confirmed(farm, page, visit, drained, suite, fields, size):
    before = run_ids(farm)
    visit("#page=launch")
    page.get_by_label("Suite").select_option(suite)
    for label, value in fields.items():
        page.get_by_label(label).fill(value)
    page.get_by_label("Wait for absent workers").check()

    page.get_by_label("Label").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(size)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    button(page, "Launch").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert run_ids(farm) == before
    button(page, "Start it").click()
    expect(page.get_by_text("waiting: drained")).to_be_visible()
    new, *others = run_ids(farm)
    assert others == before
    with store_of(farm) as store:
        assert (store.run(new).priority < 0) == (suite == "explore")

    button(page, "Cancel").click()
    button(page, "Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text("on 1 target")
    button(page, "Not now").click()
    assert farm.call("GET", "/run", params={"name": new})["state"] == "cancelled"
