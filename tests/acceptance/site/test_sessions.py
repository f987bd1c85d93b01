"""Logging in to the site and out of it."""

import re

from playwright.sync_api import expect

from tests.acceptance.site.visits import (
    button,
    log_in,
    paste,
    token,
)
from tests.support.pages import rows


def test_a_viewer_only_reads_and_is_out_once_revoked(farm, page):
    page.goto(f"{farm.url}/#page=launch")
    for wrong, words in {"算": "starts with opfarm-token-", farm.invite(): "for a worker"}.items():
        paste(page, wrong)
        expect(page.get_by_role("alert")).to_contain_text(words)
    code = token(farm, "guest", "viewer")
    paste(page, f" '{code[:50]} {code[50:]}' ")

    expect(page.get_by_role("link", name=farm.first)).to_be_visible()
    expect(page.get_by_text(re.compile("New run|Launch"))).to_have_count(0)
    page.get_by_role("link", name="Workers").click()
    expect(page.locator(".workers li")).to_have_count(1)
    expect(page.locator("main button")).to_have_count(0)
    farm.call("DELETE", "/tokens/guest")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_a_session_that_was_revoked_is_explained_on_any_page_and_on_a_later_visit(farm, page):
    with page.expect_response("**/site/visitor"):
        page.goto(farm.url)
    expect(page.locator(".problem")).to_be_empty()
    paste(page, token(farm, "leaver"))
    page.get_by_role("link", name=farm.first).click()
    expect(rows(page)).to_have_text(["abs", "cos"])

    farm.call("DELETE", "/tokens/leaver")

    for _ in range(2):
        expect(page.get_by_role("alert")).to_contain_text("You were logged out. This login was revoked.")
        page.reload()
    paste(page, token(farm, "returner"))
    expect(rows(page)).to_have_text(["abs", "cos"])


def test_a_link_replaces_a_session_and_a_spent_one_says_so(farm, page):
    log_in(page, farm, token(farm, "onlooker", "viewer"))
    cookies = page.context.cookies()

    for before in (page.url, "about:blank"):  # A link changes only the fragment, or loads the page.
        name = f"owner at {before[:5]}"
        as_owner = {"Authorization": f"Bearer {token(farm, name)}"}
        link = farm.url + farm.call("POST", "/links", headers=as_owner)["path"]
        page.goto(before)
        page.goto(link)
        expect(page.locator(".visitor")).to_have_text(f"{name}, operator")
        expect(page.get_by_role("link", name="New run")).to_be_visible()
        assert "login" not in page.url

    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("keep your earlier login. This link has been used")
    page.context.add_cookies(cookies)
    assert page.reload().status == 401


def test_logging_out_says_when_it_failed(farm, page, visit):
    visit()
    page.route("**/site/session", lambda route: route.fulfill(status=503), times=1)

    button(page, "Log out").click()

    for _ in range(2):  # Answers that come later do not clear it.
        with page.expect_request_finished(lambda request: "/site/visitor" in request.url):
            page.clock.run_for(2000)
    expect(page.get_by_role("alert")).to_contain_text("You are still logged in.")
    button(page, "Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_a_link_from_another_site_finds_the_session_and_logging_out_ends_it(farm, page):
    log_in(page, farm, token(farm, "visitor"))
    link = f'<a href="{farm.url}/#page=workers">go</a>'
    page.route("https://chat.invalid/", lambda route: route.fulfill(content_type="text/html", body=link))
    page.goto("https://chat.invalid/")
    page.get_by_text("go").click()

    expect(page.get_by_role("heading", name="Workers")).to_be_visible()
    cookies = page.context.cookies()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    page.context.add_cookies(cookies)
    assert page.reload().status == 401


def test_a_cookie_changes_nothing_without_the_origin_and_the_header(farm):
    with farm.client() as client:
        cookie = client.post("/site/session").headers["set-cookie"]
        del client.headers["Authorization"]
        origin, header = {"Origin": farm.url}, {"Opfarm-Page": "1"}
        other_port = {"Origin": f"https://127.0.0.1:{farm.broker_port}"}

        assert {"HttpOnly", "Secure", "SameSite=strict"} <= set(cookie.split("; "))
        assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
        for headers in ({}, origin, header, other_port | header):
            assert client.post("/site/invites", headers=headers).status_code == 403
        assert client.post("/site/invites", headers=origin | header).status_code == 200
        assert client.get("/api/v1/join").status_code == 401


def test_a_link_works_once_and_only_to_log_in(farm):
    code = farm.call("POST", "/links")["path"].partition("=")[2]
    with farm.client() as client:
        client.headers["Authorization"] = f"Bearer {code}"
        assert client.get("/api/v1/runs").status_code == 401
        assert [client.post("/site/session").status_code for _ in range(2)] == [204, 401]
