"""A second browser joins by the link, as a phone would."""

import json
import re
import signal
from collections import Counter

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support import browsers, firefox
from tests.support.farms import Farm
from tests.support.homes import eventually, install_plugin

PHONE = "<b>Ada's</b> phone"
PATIENCE = 120_000
JUMPING_CLOCK = """import os, time
now = time.time
time.time = lambda: now() + 7200 * os.path.exists("later")
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=browsers.chromium()["OPFARM_BROWSER"], args=browsers.SWIFTSHADER.split()
        )


def host_guests(home, *options):
    install_plugin(home.plugins, "paged", "tests.worker.backends.browser.planted:BACKEND")
    host = home.start("guests", "--listen", "127.0.0.1:0", *options)
    eventually(lambda: "another terminal" in host.stderr or host.process.poll(), "the link")
    assert "█" in host.stderr
    assert "warn of the certificate" in host.stderr
    return host


@pytest.fixture(autouse=True)
def closed_pages(browser):
    yield
    for context in browser.contexts:
        context.close()


def visit(browser, link):
    page = browser.new_context(ignore_https_errors=True, **browsers.PHONE).new_page()
    page.set_default_timeout(PATIENCE)
    page.add_init_script(browsers.HIDING)
    page.goto(link)
    return page


def says(page, words):
    expect(page.get_by_role("status")).to_contain_text(words, timeout=PATIENCE)


def assert_is_readable(page, advice):
    """A page that is not laid out for phones is 980 pixels wide there, and its text a third of the size."""
    assert advice in page.locator("#advice").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == browsers.PHONE["viewport"]["width"]
    browsers.assert_follows_dark_mode(page)


def join(browser, host):
    page = visit(browser, host.stdout.strip())
    page.get_by_label("Device").fill(PHONE)
    page.locator("[name=os]").select_option("ios")
    page.get_by_label("System version").fill("17.4")
    page.get_by_role("button", name="Join").click()
    says(page, "Joined")
    return page


def write_suite(home, operators):
    tensor = {"data": [1, -2], "descriptor": {"shape": [2], "dataType": "float32"}}
    tests = [
        {
            "name": f"{number:03} {operator}",
            "graph": {
                "inputs": {"x": tensor},
                "operators": [{"name": operator, "arguments": [{"input": "x"}], "outputs": "y"}],
            },
        }
        for number, operator in enumerate(operators)
    ]
    (path := home.folder / "cases.json").write_text(json.dumps({"tests": tests}))
    return path


def test_targets_take_turns_and_a_run_outlives_its_guest(opfarm, browser):
    host = host_guests(opfarm, "--wait", "1s")
    page = join(browser, host)
    assert page.evaluate("crossOriginIsolated && isSecureContext")
    listed = " ".join(opfarm("devices").stdout.split())
    assert f"tfjs:cpu {PHONE} runs when --backend names it" in listed
    assert "os_version=17.4" in listed

    opfarm("run", "--suite", write_suite(opfarm, ["neg"] * 10), "--backend", "paged", "--on", "guest=*")
    report = opfarm.report()
    assert Counter(result["status"] for result in report["results"]) == {"pass": 20}
    for target in report["targets"]:
        dimensions = target["dimensions"]
        stated = [dimensions[key] for key in ("guest", "os", "os_version", "cpu")]
        assert stated == [PHONE, "ios", "17.4", "unknown"]
        assert "kernel_version" not in dimensions

    says(page, "Finished")
    assert page.locator("#count").inner_text() == "20 of 20 cases"
    assert_is_readable(page, "You can close this page")

    # The planted softsign never answers, so the page closes while it is in the middle of that case.
    suite = write_suite(opfarm, ["neg"] * 3 + ["softsign"] + ["neg"] * 100)
    run = opfarm.start("run", "--suite", suite, "--backend", "paged", "--timeout", "1h")
    page.wait_for_function("() => window.stalled")
    expect(page.locator("#count")).to_contain_text("3 of 208 cases, now on planted:", timeout=PATIENCE)
    assert_is_readable(page, "Keep this page in front")
    page.context.close()
    assert run.process.wait(120) == 3
    statuses = Counter(result["status"] for result in opfarm.report()["results"])
    assert statuses.pop("pass") == 3
    assert set(statuses) <= {"error", "missing"}
    eventually(lambda: f"{PHONE} has left." in host.stderr, "the host to say so")


def test_a_running_worker_sees_guests_come_and_go(homes, browser):
    farm, lab = Farm(homes), homes("lab")
    page = join(browser, host_guests(lab))
    farm.join("lab", "--backend", "paged", home=lab)

    def offered():
        return [target["dimensions"]["guest"] for target in farm.worker("lab")["targets"]]

    eventually(lambda: offered() == [PHONE] * 2, "the guest's targets")
    page.get_by_role("button", name="Leave").click()
    eventually(lambda: offered() == [], "its targets to go")
    page.get_by_role("button", name="Join").click()
    eventually(lambda: offered() == [PHONE] * 2, "its targets to come back")
    farm.opfarm("run", "--suite", write_suite(lab, ["neg"]), "--backend", "paged:wasm", "--check")
    page.context.close()


def test_a_wrong_link_says_what_to_do_and_a_mangled_one_still_works(opfarm, browser):
    link = host_guests(opfarm).stdout.strip()
    page = visit(browser, link[:-5])
    says(page, "This link does not work")
    assert_is_readable(page, "ask whoever invited you for a new link")

    for mangled in (link.removesuffix("/"), f"{link})"):
        page.goto(mangled)
        says(page, "Lend this browser")


def test_an_expired_link_says_so_and_lets_in_only_who_had_joined(opfarm, browser):
    # The host's clock jumps, since no real lifetime suits both a fast and a slow machine.
    (opfarm.plugins / "sitecustomize.py").write_text(JUMPING_CLOCK)
    opfarm.cold = True
    host = host_guests(opfarm)
    early, slow = join(browser, host), visit(browser, host.stdout.strip())
    says(slow, "Lend this browser")
    early.get_by_role("button", name="Leave").click()
    (opfarm.folder / "later").touch()
    eventually(lambda: "The link has expired." in host.stderr, "the link to expire")

    late = visit(browser, host.stdout.strip())
    slow.get_by_role("button", name="Join").click()
    for page in (late, slow):
        says(page, "This link has expired")
        assert_is_readable(page, "Ask whoever invited you for a new link")
        expect(page.get_by_role("button")).to_have_count(0)

    early.reload()
    early.get_by_role("button", name="Join").click()
    says(early, "Joined")


@pytest.mark.parametrize(
    ("ending", "words"), [(signal.SIGTERM, "The test is over"), (signal.SIGKILL, "Cannot reach the computer")]
)
def test_a_guest_is_told_when_its_host_has_gone(opfarm, browser, ending, words):
    host = host_guests(opfarm, "--wait", "1s")
    page = join(browser, host)

    host.process.send_signal(ending)

    says(page, words)


def test_no_short_absence_loses_a_job_or_blames_the_device(opfarm, browser):
    host = host_guests(opfarm)
    page = join(browser, host)
    suite = write_suite(opfarm, ["neg", "abs", "neg"])
    run = opfarm.start("run", "--suite", suite, "--backend", "paged:cpu", "--timeout", "1h")

    def in_the_middle_of_abs():
        page.wait_for_function("() => window.stalled")
        page.evaluate("window.stalled = false")

    in_the_middle_of_abs()
    page.evaluate("setHidden(true)")
    eventually(lambda: f"{PHONE} is away" in host.stderr, "the host to notice")
    page.evaluate("setHidden(false)")

    in_the_middle_of_abs()
    page.context.set_offline(True)
    says(page, "Reconnecting")
    page.context.set_offline(False)

    in_the_middle_of_abs()
    page.evaluate("localStorage.released = true")
    page.reload()

    assert run.process.wait(120) == 0
    assert list(opfarm.statuses().values()) == ["pass"] * 3
    assert host.stderr.count("is back") == 3
    says(page, "Finished")


def test_what_was_typed_survives_a_reload_so_that_a_run_resumes_on_its_target(opfarm, browser):
    host = host_guests(opfarm, "--wait", "1s")
    page = join(browser, host)
    suite = write_suite(opfarm, ["neg", "abs", "neg"])
    run = opfarm.start("run", "--suite", suite, "--backend", "paged:cpu", "--timeout", "1h")
    page.wait_for_function("() => window.stalled")
    page.get_by_role("button", name="Leave").click()
    assert run.process.wait(120) == 3
    before = opfarm.report()

    page.evaluate("localStorage.released = true")
    page.reload()
    expect(page.get_by_label("System version")).to_have_value("17.4", timeout=PATIENCE)
    page.get_by_role("button", name="Join").click()
    eventually(lambda: host.stderr.count("has joined") == 2, "the guest")
    opfarm("resume")

    after = opfarm.report()
    assert [target["id"] for target in after["targets"]] == [target["id"] for target in before["targets"]]
    assert [result["status"] for result in after["results"]] == ["pass"] * 3


def test_typing_is_kept_before_joining_but_a_version_is_forgotten_after_an_update(opfarm, browser):
    page = visit(browser, host_guests(opfarm).stdout.strip())
    page.get_by_label("Processor").fill("A17")
    page.get_by_label("System version").fill("17.4")
    page.reload()
    expect(page.get_by_label("System version")).to_have_value("17.4", timeout=PATIENCE)

    page.add_init_script("Object.defineProperty(navigator, 'userAgent', { value: 'iPhone OS 18_0' })")
    page.reload()

    expect(page.get_by_label("Processor")).to_have_value("A17", timeout=PATIENCE)
    expect(page.get_by_label("System version")).to_have_value("")


def assert_runs(opfarm, browser_name):
    opfarm("run", "--suite", write_suite(opfarm, ["neg"] * 2), "--backend", "paged:wasm", "--check")
    (target,) = opfarm.report()["targets"]
    assert re.match(browser_name, target["dimensions"]["browser"])
    assert list(opfarm.statuses().values()) == ["pass"] * 2
    return target["dimensions"]


def test_chromium_goes_through_the_certificate_warning_and_runs(opfarm, browser):
    page = browser.new_context(**browsers.PHONE).new_page()
    page.set_default_timeout(PATIENCE)
    with pytest.raises(Error, match="ERR_CERT_AUTHORITY_INVALID"):
        page.goto(host_guests(opfarm).stdout.strip())

    page.get_by_role("button", name="Advanced").click()
    page.locator("#proceed-link").click()

    page.get_by_role("button", name="Join").click()
    says(page, "Joined")
    assert page.evaluate("crossOriginIsolated && isSecureContext")
    assert_runs(opfarm, "chrom")


def test_firefox_goes_through_the_certificate_warning_and_runs(opfarm, tmp_path):
    host = host_guests(opfarm)
    with firefox.launched(tmp_path / "profile") as tab:
        with pytest.raises(RuntimeError, match="insecure certificate"):
            tab.send("Navigate", url=host.stdout.strip())
        tab.accept_the_risk()
        eventually(lambda: "Lend this browser" in tab.text("#status"), "the form")
        tab.type("document.querySelector('[name=os_version]')", "13.1")
        tab.click("document.querySelector('form button')")
        eventually(lambda: "Joined" in tab.text("#status"), "Firefox to join")
        tab.send("Refresh")
        eventually(lambda: "is back" in host.stderr, "Firefox to come back")

        assert tab.evaluate("crossOriginIsolated && isSecureContext")
        assert assert_runs(opfarm, "firefox")["os_version"] == "13.1"
        eventually(lambda: "Finished" in tab.text("#status"), "its last word")
