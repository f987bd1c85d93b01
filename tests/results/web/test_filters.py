"""The report's filters, and its views as addresses and as steps in the history."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from opfarm_results.judging.selectors import pick
from tests.results.samples import case, stored, target
from tests.support.pages import cells, headings, rows


def test_filters_narrow_it_and_live_in_the_url(show, sample):
    page = show(sample)

    page.get_by_label("Operator").fill("AB, pow")
    expect(rows(page)).to_have_text(["abs", "pow 5"])
    page.get_by_label("Status").select_option("failing")
    expect(rows(page)).to_have_text(["pow 5"])
    page.get_by_label("Dimension").select_option("os=macos")
    page.reload()
    expect(cells(page, "pow 5")).to_have_text(["CRASH"])
    page.get_by_label("Operator").fill("")
    page.get_by_label("Status").select_option("flaky")
    expect(rows(page)).to_have_text(["cos"])
    page.go_back()
    expect(rows(page)).to_have_text(["cos", "pow 5"])
    page.get_by_label("Only rows where targets disagree").check()
    expect(page.get_by_text("No row matches")).to_be_visible()
    page.get_by_label("Remove os=macos").click()
    expect(rows(page)).to_have_text(["cos"])


def test_the_page_chooses_the_targets_that_selectors_do(show, store):
    facts = [("linux", "1"), ("linux", "2"), ("macos", "1"), ("windows", "1")]
    targets = [target(f"t{n}", os=os, driver=driver) for n, (os, driver) in enumerate(facts)]
    made = stored(store, "r", [case("abs/float32/x")], *((each, 0) for each in targets))

    for selectors in (["os=linux"], ["os=linux", "os=macos"], ["os=linux", "os=macos", "driver=1"]):
        page = show(made, "#" + urlencode({"on": selectors}, doseq=True))
        expect(headings(page)).to_have_text(["float32", *(each.id for each in pick(targets, selectors))])


def test_each_change_of_view_is_one_step_in_the_history(show, sample):
    page = show(sample)
    everything, field = ["abs", "cos", "pow 5"], page.get_by_label("Operator")

    field.press_sequentially("cos")
    field.press("Enter")
    field.press_sequentially(", abs")
    for _ in range(2):
        page.get_by_role("button", name="float32 2 rows").click()
    cells(page, "cos").last.click()
    page.get_by_role("button", name="huge", exact=True).click()
    page.get_by_label("Target", exact=True).select_option("numpy")

    for shown in ("huge fail", "usual pass"):
        page.go_back()
        expect(page.locator(".evidence h3")).to_have_text(f"cos/float32/{shown}")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    for typed, shown in (("cos, abs", ["abs", "cos"]), ("cos", ["cos"]), ("", everything)):
        page.go_back()
        expect(field).to_have_value(typed)
        expect(rows(page)).to_have_text(shown)


def test_a_whole_name_finds_only_that_operator(show, store):
    names = ["leakyRelu", "pow 5", "pow 50", "prelu", "relu"]
    page = show(stored(store, "r", [case(f"{name}/float32/x") for name in names], (target("a"), *[0] * 5)))

    for typed, shown in {
        "ReLU": ["relu"],
        "rel": ["leakyRelu", "prelu", "relu"],
        "pow": ["pow 5", "pow 50"],
        "*relu": ["leakyRelu", "prelu", "relu"],
        "pow 5, prelu": ["pow 5", "prelu"],
    }.items():
        page.get_by_label("Operator").fill(typed)
        expect(rows(page)).to_have_text(shown)


def test_a_shared_link_opens_on_the_matrix_and_keeps_its_type(show, sample):
    low = {"width": 900, "height": 300}
    page = show(sample, "#type=int64&status=failing", window=low)

    expect(page.get_by_label("Operator")).to_be_in_viewport(ratio=1)
    expect(rows(page)).to_have_text(["add"])
    page.get_by_label("Operator").fill("cos")
    page.reload()
    expect(page.get_by_text("No int64 row matches")).to_be_visible()
    page.get_by_role("button", name="Show float32").click()
    expect(rows(page)).to_have_text(["cos"])

    page = show(sample, window=low)
    expect(page.get_by_label("Operator")).not_to_be_in_viewport()
    page.goto(f"{page.url}#status=timeout")
    expect(page.get_by_label("Status")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Status")).to_have_value("timeout")
