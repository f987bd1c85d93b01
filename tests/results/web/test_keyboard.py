"""The report with the keyboard alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.results.samples import (
    case,
    stored,
    target,
)
from tests.support.pages import cells, rows


def test_the_keyboard_reaches_a_cell_and_comes_back(show, sample):
    page = show(sample)
    page.get_by_role("button", name="int64 1 row").focus()

    for key in ("Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".evidence h3")).to_contain_text("cos/float32/usual")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".evidence h3")).to_contain_text("cos/float32/huge")
    page.keyboard.press("Escape")
    expect(cells(page, "cos").last).to_be_focused()
    expect(page).not_to_have_url(re.compile("row="))


@pytest.mark.parametrize("width", [390, 1000])
def test_the_focus_never_hides_under_the_row_names_or_the_headings(show, store, width):
    cases = [case(f"op{n} with a name that is long enough to fill its column/float32/x") for n in range(16)]
    made = stored(store, "r", cases, *((target(f"t{n}"), *[0] * 16) for n in range(14)))
    page = show(made, window={"width": width, "height": 300})
    is_on_top = """() => {
        const { left, top, right, bottom } = document.activeElement.getBoundingClientRect();
        const corners = [[left + 3, top + 3], [right - 3, bottom - 3]];
        return corners.every(([x, y]) => document.activeElement.contains(document.elementFromPoint(x, y)));
    }"""
    page.get_by_role("button", name="float32 16 rows").focus()

    for key in ("Tab", "End", *["ArrowDown"] * 15, *["ArrowLeft"] * 13, *["ArrowUp"] * 15):
        page.keyboard.press(key)
        assert page.evaluate(is_on_top), key
    expect(page.locator(".matrix button").first).to_be_focused()


def test_arrows_move_through_a_list_and_enter_or_tab_chooses(show, sample):
    page = show(sample)
    start = page.url

    page.get_by_label("Status").focus()
    for key in ("ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.evaluate("location.href") == start
    page.keyboard.press("Tab")
    expect(rows(page)).to_have_text(["pow 5"])
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".chips button")).to_have_text([re.compile("os=macos")])

    page = show(sample, "#type=float32&row=cos&target=numpy")
    page.get_by_label("Target", exact=True).press("ArrowDown")
    assert "target=numpy" in page.evaluate("location.href")
    page.keyboard.press("Enter")
    expect(page.locator(".pill")).to_have_text("3 ok !1")
    expect(page.get_by_label("Target", exact=True)).to_be_focused()
