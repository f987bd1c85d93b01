"""The page of one device within a report."""

from playwright.sync_api import expect

from tests.results.model_samples import BAD_SQRT, PASSING, model
from tests.results.samples import case, stored, target
from tests.support.pages import HOSTILE, rows


def test_it_has_the_facts_the_counts_and_the_failures_of_one_device(show, sample):
    page = show(sample)
    device = page.locator(".device")

    page.get_by_label("Operator").fill("abs")
    page.get_by_role("link", name="desk: lavapipe").click()
    page.reload()
    expect(device.locator("h2").first).to_have_text("desk: lavapipe")
    expect(page.locator(".matrix")).to_be_hidden()
    expect(device).to_contain_text("1 target: 2/5 passed, 1 crashed, 2 failed.")
    expect(device.locator(".facts div", has_text="os").locator("dd")).to_have_text("macos")
    failures = device.locator("tbody button")
    expect(failures).to_have_text(["pow 5/float32/usual", "add/int64/usual", "cos/float32/huge"])
    failures.first.click()
    expect(page.locator("dialog pre")).to_contain_text("killed by SIGSEGV")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("link", name="All devices").click()
    expect(rows(page)).to_have_text(["abs"])


def test_a_card_leads_to_all_targets_of_its_device_and_to_their_models(show, store):
    columns = [
        (target("a", library="1"), *PASSING, 0),
        (target("b", library="2"), *BAD_SQRT, 0),
        (target("c", worker=HOSTILE), *BAD_SQRT, 99),
    ]
    page = show(stored(store, "r", [*model(), case("cos/float32/x")], *columns))
    device = page.locator(".device")

    page.locator(".scores li").first.click()
    expect(device.locator(".scores .fraction")).to_have_text(["1/1", "1/1"])
    expect(device.locator(".verdicts .status")).to_have_text(["FAIL", "pass"])
    expect(device).to_contain_text("Every case passed")
    expect(device.locator(".facts div", has_text="library").locator("dd")).to_have_text(["1", "2"])
    page.go_back()
    page.locator(".devices a").last.click()
    expect(device.locator("h2").first).to_have_text(f"{HOSTILE}: cpu")
