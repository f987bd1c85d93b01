"""The farm in a browser."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from opfarm_results.reports.formats import Format
from opfarm_results.store import Store
from tests.results.model_samples import BAD_SQRT, PASSING, model
from tests.results.samples import case, stored, target
from tests.support.farms import Farm
from tests.support.pages import HOSTILE, cells, chromium, rows, watched_page

WORKER = "<i>desk</i>"


@pytest.fixture(scope="module")
def farm(module_homes):
    farm = Farm(module_homes)
    farm.url = f"https://127.0.0.1:{farm.port}"
    farm.join(WORKER, "--backend", "numpy", "--tag", f"note={HOSTILE}\u202e", home=module_homes("worker"))
    farm.first = farm.call("POST", "/runs", json={"cases": ["cos/*", "abs/*"], "label": "first"})["run"]
    farm.await_end(farm.first)
    return farm


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser, tolerated=(400, 401, 403), ignore_https_errors=True) as page:
        yield page


def token(farm, name, role="operator"):
    return farm.call("POST", "/tokens", json={"name": name, "role": role})["token"]


def paste(page, credential):
    page.get_by_label("Token or invite").fill(credential)
    page.keyboard.press("Enter")


def log_in(page, farm, credential, view=""):
    assert page.goto(f"{farm.url}/{view}").status == 401
    paste(page, credential)
    expect(page.get_by_role("button", name="Log out")).to_be_visible()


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
    expect(rows(page)).to_have_text(["abs", "cos"])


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


def test_a_models_new_culprit_opens_from_the_comparison(homes, page):
    farm = Farm(homes)
    farm.url = f"https://127.0.0.1:{farm.port}"
    with closing(Store(farm.opfarm.path)) as store:
        stored(store, "before", model(), (target("a"), *PASSING))
        stored(store, "after", model(), (target("a"), *BAD_SQRT))
    log_in(page, farm, token(farm, "reader"), "#page=diff&old=before&new=after")

    expect(page.get_by_text("m.onnx: pass -> fail. New culprits: /layer/1 and /layer/3.")).to_be_visible()
    page.get_by_role("link", name="/layer/3").click()
    expect(page.get_by_role("dialog")).to_contain_text("got 1.002")
    page.keyboard.press("Escape")
    expect(page.locator(".along")).to_be_visible()
    expect(page).not_to_have_url(re.compile("case="))


def test_the_list_and_the_comparison_show_an_absent_worker(homes, page):
    farm = Farm(homes)
    farm.url = f"https://127.0.0.1:{farm.port}"
    desk, mac = target("a"), target("b", worker="mac")
    with closing(Store(farm.opfarm.path)) as store:
        stored(store, "lacking", [case("abs/float32/a")], (desk, 0), absent=("mac",), offline=(mac,))
        stored(store, "whole", [case("abs/float32/a")], (desk, 0), (mac, 0))
    log_in(page, farm, token(farm, "reader"))

    expect(page.locator(".status.good")).to_have_text(["complete"])
    expect(page.locator(".status.mixed")).to_have_text(["complete, 1 worker absent"])
    page.goto(f"{farm.url}/#page=diff&old=lacking&new=whole")
    expect(page.get_by_text("The comparison is incomplete")).to_be_visible()
    expect(page.get_by_text("Absent from lacking, so not compared: mac.")).to_be_visible()
