"""The report as one file, in a browser that has no network."""

from playwright.sync_api import expect

from opfarm_results.text import printable
from opfarm_results.web.page import page as assembled
from opfarm_suites.reference.expected import NUMERICS_VERSION
from tests.results.samples import ROUNDED, TOO_WIDE, case, inconclusive, rounded, stored, target
from tests.support.pages import HOSTILE, assert_readable_in_light_and_dark, cells, rows, watched_page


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


def test_the_matrix_and_a_cell_are_readable_in_light_and_dark(show, sample):
    assert_readable_in_light_and_dark(show(sample))
    page = show(sample, "#type=float32&row=cos&target=gpu")
    expect(page.locator(".cases")).to_be_visible()
    assert_readable_in_light_and_dark(page)


def test_a_long_table_grows_until_it_is_whole(show, store):
    cases = [case(f"op{n}/float32/x") for n in range(50)]
    page = show(stored(store, "r", cases, *((target(f"t{n}"), *[0] * 50) for n in range(40))))

    for count in (20, 40):
        expect(rows(page)).to_have_count(count)
        rows(page).last.scroll_into_view_if_needed()
    expect(rows(page)).to_have_text([f"op{n}" for n in range(50)])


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
