"""The site while its coordinator hangs or is gone."""

import re

import pytest
from playwright.sync_api import expect

from tests.acceptance.site.visits import (
    button,
    hung,
    log_in,
    token,
)
from tests.support.homes import eventually
from tests.support.pages import rows


def wait_out_deadlines(page, told):
    """Moves the page's clock on until it has said something."""
    eventually(lambda: page.clock.run_for(11_000) or told.text_content(), "the page to tell", 30)


@pytest.mark.parametrize("view", ["runs", "run&run=first"])
def test_a_page_warns_of_a_hang_until_it_is_over(farm, page, visit, view):
    visit(f"#page={view}")
    title, warning = page.get_by_role("heading", level=1).inner_text(), page.locator(".warning")

    with hung(farm):
        wait_out_deadlines(page, warning)
        expect(warning).to_contain_text("The farm does not answer")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)

    expect(warning).to_be_empty()


def test_a_page_that_was_opened_during_a_hang_loads_afterwards(farm, page, visit):
    visit("#page=workers")

    with hung(farm):
        page.goto(f"{farm.url}/#page=run&run=first")
        wait_out_deadlines(page, page.locator(".warning"))

    expect(rows(page)).to_have_text(["abs", "cos"])
    expect(page.locator(".warning")).to_be_empty()


def test_an_action_that_gets_no_answer_says_so_and_can_be_tried_again(farm, page, visit):
    visit("#page=workers")

    with hung(farm):
        button(page, "Add a machine").click()
        wait_out_deadlines(page, page.get_by_role("alert", include_hidden=True))

    expect(page.locator(".warning")).to_be_empty()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("No invite was made.*within 10 seconds"))
    button(page, "Add a machine").click()
    expect(page.locator(".invitation")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_form_outlasts_a_lost_connection(farm, browser):
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        log_in(page, farm, token(farm, "traveller"), "#page=launch")
        page.get_by_label("Cases").fill("abs/*")

        context.set_offline(True)
        button(page, "Launch").click()
        expect(page.locator("form .problem")).to_contain_text("The farm cannot be reached")
        expect(page.locator(".warning")).to_contain_text("The farm does not answer")
        context.set_offline(False)

        expect(page.locator(".warning")).to_be_empty()
        button(page, "Launch").click()
        expect(rows(page)).to_have_text(["abs"])
