"""The report as one file, in a browser that has no network."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from opfarm_results import reports
from opfarm_results.judging.selectors import pick
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.records import Outcome, Result
from opfarm_results.records.traits import Arithmetic, Traits
from opfarm_results.text import printable
from opfarm_results.web.page import page as assembled
from opfarm_results.wording import wording
from opfarm_results.wording.sheets import sheets
from opfarm_suites.reference.expected import NUMERICS_VERSION
from tests.results.samples import (
    ROUNDED,
    TOO_WIDE,
    batch,
    case,
    element,
    inconclusive,
    measured,
    rounded,
    run,
    stored,
    target,
)
from tests.support.pages import HOSTILE, cells, chromium, rows, watched_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, store, tmp_path):
    def show(made, view="", **options):
        path = tmp_path / "report.html"
        path.write_bytes(reports.render(Matrix.load(store, [made]), "html", **options))
        page.goto(path.as_uri() + view)
        return page

    requests = []
    with watched_page(browser, offline=True) as page:
        page.on("request", lambda request: requests.append(request.url))
        yield show
    assert {url.partition(":")[0] for url in requests} == {"file"}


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


def headings(page):
    return page.locator(".matrix thead th")


def test_it_opens_on_scores_findings_and_the_matrix(show, sample):
    page = show(sample)

    expect(page.locator(".scores .fraction")).to_have_text(["4/5", "2/5"])
    expect(page.locator(".findings li").first).to_contain_text("pow 5 crashes on wgpu vulkan lavapipe")
    expect(cells(page, "cos")).to_have_text(["1 ok", "3 ok !1"])
    expect(cells(page, "pow 5")).to_have_text(["40 FAIL", "CRASH"])
    page.get_by_role("button", name="int64 1 row").click()
    expect(rows(page)).to_have_text(["add"])
    cells(page, "add").last.click()
    expect(page.locator(".cases")).to_contain_text("9,007,199,254,740,993")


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


def test_a_cell_opens_onto_its_evidence(show, sample):
    page = show(sample)
    cells(page, "cos").last.click()
    page.reload()

    panel = page.get_by_role("dialog")
    expect(panel.locator(".element tr")).to_have_text(
        [
            re.compile("input222031360"),
            "expected0.50x3f0000000 01111110 " + "0" * 23,
            "actual10x3f8000000 01111111 " + "0" * 23,
        ]
    )
    expect(panel.locator("mark")).to_have_count(1)
    expect(panel).to_contain_text("10 ULP at the worst element, by the default allowance")
    expect(panel).to_contain_text("flaky, failing 2 of 5 tries")
    expect(panel).to_contain_text("opfarm run --suite quick --case cos/float32/huge --backend wgpu:vulkan")
    expect(panel.locator(".histogram tr")).to_have_text(["07", "4\N{EN DASH}793"])
    marks = panel.get_by_role("img", name="by input magnitude").locator("path")
    assert [path.get_attribute("d").count("M") for path in marks.all()] == [1, 2]
    panel.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="pow 5 crashes").click()
    expect(panel.locator("pre")).to_have_text("killed by SIGSEGV\nlast words")


def test_a_sweep_is_plotted_by_size_and_only_its_worst_cases_have_values(show, store):
    cases = [case(f"sum/float32/n{n}", sweep="sum") for n in range(6)]
    page = show(
        stored(store, "r", cases, (target("a"), 11, 12, 13, 14, 15, 0)), "#type=float32&row=sum&target=a"
    )

    assert page.get_by_role("img", name="by size").locator("path").get_attribute("d").count("M") == 6
    expect(page.locator(".cases .faint")).to_have_text(["n1", "n0"])
    page.get_by_role("button", name="n0", exact=True).click()
    expect(page.locator(".evidence")).to_contain_text("only for the worst cases")


def test_the_keyboard_reaches_a_cell_and_comes_back(show, sample):
    page = show(sample)
    page.get_by_role("button", name="int64 1 row").focus()

    for key in ("Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".evidence h3")).to_contain_text("cos/float32/huge")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".evidence h3")).to_contain_text("cos/float32/usual")
    page.keyboard.press("Escape")
    expect(cells(page, "cos").last).to_be_focused()
    expect(page).not_to_have_url(re.compile("row="))


def test_identical_devices_share_a_column_that_hides_no_failure(show, store):
    columns = (target("a", "numpy", worker="one"), 0, 0), (target("b", "numpy", worker="two"), 0, 99)
    page = show(stored(store, "r", [case("abs/float32/x"), case("exp/float32/x")], *columns))

    expect(headings(page)).to_have_text(["float32", "numpy one +1"])
    expect(page.locator(".matrix button")).to_have_text(["0 ok", "99 FAIL ≠"])
    page.get_by_label("Group identical devices").uncheck()
    expect(cells(page, "exp")).to_have_text(["0 ok", "99 FAIL"])


def test_a_long_table_grows_until_it_is_whole(show, store):
    cases = [case(f"op{n}/float32/x") for n in range(50)]
    page = show(stored(store, "r", cases, *((target(f"t{n}"), *[0] * 50) for n in range(40))))

    for count in (20, 40):
        expect(rows(page)).to_have_count(count)
        rows(page).last.scroll_into_view_if_needed()
    expect(rows(page)).to_have_text([f"op{n}" for n in range(50)])


def test_by_device(show, sample):
    expect(show(sample, by_device=True).locator(".sheets h3")).to_have_text(["desk: cpu", "desk: lavapipe"])


def test_float16_modes_and_traits(show, store):
    native = target("b", "numpy,float16=native", float16="native")
    made = run("r", target("a", "numpy", float16="float32"), native)
    store.create_run(made, [[case("abs/float32/x"), case("abs/float16/x")]])
    cast = Result(case=1, outcome=Outcome.MEASURED, measurement=measured(0), computed_as="float32")
    for id in "ab":
        plain = batch({0: 0}, target=id)
        traits = Traits(float32=Arithmetic(mantissa_bits=23))
        store.add(plain.model_copy(update={"results": (*plain.results, cast), "traits": traits}))
    page = show(made)

    expect(headings(page)).to_have_text(["float32", "numpy"])
    page.get_by_role("button", name="float16 1 row").click()
    expect(headings(page)).to_have_text(["float16", "numpy (float32)", "numpy (native)"])
    expect(cells(page, "abs")).to_have_text(["0 ok", "0 ok ~float32"])
    expect(page.get_by_role("cell", name="23/?")).to_have_count(2)


def test_float16_modes_fold_as_in_the_other_reports(show, store):
    """All three modes agree in float32, and only two of them in int32."""
    modes = [target(mode, f"numpy,float16={mode}", float16=mode) for mode in ("float32", "mixed", "native")]
    cases = [case(f"abs/{dtype}/x") for dtype in ("float32", "float16", "int32")]
    made = stored(store, "r", cases, (modes[0], 1, 0, 0), (modes[1], 1, 0, 0), (modes[2], 1, 0, 3))
    page = show(made)

    shown = {table.dtype: columns for table, columns in sheets(Matrix.load(store, [made]))}
    assert [len(columns) for columns in shown.values()] == [1, 3, 3]
    for dtype, columns in shown.items():
        page.get_by_role("button", name=f"{dtype} 1 row").click()
        expect(headings(page)).to_have_text([dtype, *map(wording.label, columns)])
    page.get_by_label("Dimension").select_option("float16=native")
    page.get_by_role("button", name="float32 1 row").click()
    expect(headings(page)).to_have_text(["float32", "numpy float16=native"])


def test_the_page_chooses_the_targets_that_selectors_do(show, store):
    facts = [("linux", "1"), ("linux", "2"), ("macos", "1"), ("windows", "1")]
    targets = [target(f"t{n}", os=os, driver=driver) for n, (os, driver) in enumerate(facts)]
    made = stored(store, "r", [case("abs/float32/x")], *((each, 0) for each in targets))

    for selectors in (["os=linux"], ["os=linux", "os=macos"], ["os=linux", "os=macos", "driver=1"]):
        page = show(made, "#" + urlencode({"on": selectors}, doseq=True))
        expect(headings(page)).to_have_text(["float32", *(each.id for each in pick(targets, selectors))])


def test_a_cell_lists_first_the_failures_that_the_file_has_values_for(show, store):
    results = [20, 0, "timeout", 99, "crash", 50]
    cases = [case(f"abs/float32/n{n}") for n in range(len(results))]
    page = show(stored(store, "r", cases, (target("a"), *results)), "#type=float32&row=abs&target=a")

    expect(page.locator(".cases button")).to_have_text(["n4", "n2", "n3", "n5", "n0", "n1"])
    expect(page.locator(".cases .faint")).to_have_text(["n5", "n0"])


def test_a_finding_opens_its_case_however_long_the_id(show, store):
    long = case(f"abs/float32/{'x' * 300}")
    page = show(stored(store, "r", [long], (target("a"), 99)))

    page.get_by_role("button", name="abs is inaccurate").click()
    expect(page.locator(".evidence h3 code")).to_have_text(long.id)


def test_scripts_spell_out_the_characters_that_python_does(browser):
    text = "é机\x1b\x9b\xad\u202e\u2028\u2029\ufffe\U000e0041\U0001f600\xa0\n\t"
    with watched_page(browser) as page:
        script = assembled("dom.js").script.replace("export ", "")
        shown = page.evaluate(f"(text) => {{ {script}; return h('p', text).textContent; }}", text)

    assert shown == printable(text, lines=True)


def test_nothing_unmeasured_looks_like_a_pass_or_a_fail(show, store):
    cases = [case(f"op{n}/float32/x") for n in range(3)]
    page = show(stored(store, "r", cases, (target("a"), None, "error", "unsupported")))

    expect(page.locator("td.none")).to_have_text(["-", "error", "n/a"])
    expect(page.locator(".fraction")).to_have_text("-/3")
    expect(page.get_by_text("Nothing was measured")).to_be_visible()


def test_outside_text_stays_text(show, store):
    cases = [case(f"abs/float32/{n}").but(id=f"{HOSTILE}{n}", row=HOSTILE) for n in range(2)]
    on = target(HOSTILE, worker=HOSTILE, device_name=HOSTILE, **{HOSTILE: HOSTILE})
    columns = (on, ("crash", f"{HOSTILE}\u202e"), 99), (target("b"), 0, 0)
    page = show(stored(store, "r", cases, *columns, label=HOSTILE, suites=(HOSTILE,)))

    expect(rows(page)).to_have_text([HOSTILE])
    assert HOSTILE in page.title()
    page.locator(".matrix button").first.click()
    expect(page.locator("dialog pre")).to_have_text(rf"{HOSTILE}\u202e")
    expect(page.locator("img")).to_have_count(0)


def test_it_shows_what_is_inconclusive_absent_or_measured_by_older_rules(show, store):
    cases = [case("cos/float32/a"), case("abs/float32/a")]
    column = target("numpy"), inconclusive(), rounded()
    page = show(stored(store, "r", cases, column, absent=(HOSTILE,), numerics=NUMERICS_VERSION - 1))

    expect(page.locator(".scores .fraction")).to_have_text(["absent", "1/2"])
    expect(page.locator(".scores li").first).to_contain_text(HOSTILE)
    expect(page.get_by_text("Measured by older rules")).to_be_visible()
    for row, mark, words in (("cos", "inconclusive", TOO_WIDE), ("abs", "ok", ROUNDED)):
        expect(cells(page, row)).to_contain_text(mark)
        cells(page, row).click()
        expect(page.get_by_role("dialog")).to_contain_text(words)
        expect(page.get_by_role("dialog").get_by_text("Budget", exact=True)).to_have_count(int(mark == "ok"))
        page.keyboard.press("Escape")
