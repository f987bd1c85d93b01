"""What a stranger reads on a probe page or a repro page, whatever becomes of the device."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from opfarm_orchestrator.libraries import contents
from opfarm_orchestrator.triage.reporter import page_targets
from opfarm_orchestrator.triage.repro.page import probe_page
from tests.orchestrator.triage.answers import RIGHT, ROOTS, but
from tests.orchestrator.triage.pages import returning, roots_page
from tests.support import browsers, firefox
from tests.support.homes import Home, eventually
from tests.support.verdicts import ALL_CLEAR, CLEAR_SO_FAR, HAS_IT, PATIENCE, UNSURE, rows, verdict
from tests.worker.lowering.checked import case_of

MANY = np.arange(1000, dtype=np.float32)


def imported(page, tmp_path):
    """opfarm's own verdicts on the file that a probe page saves."""
    with page.expect_download() as download:
        page.get_by_role("link", name="Save results").click()
    home = Home(tmp_path / "reader")
    download.value.save_as(sent := home.folder / "sent.json")
    home("import", sent)
    return [result["status"] for result in home.report()["results"]]


@pytest.mark.parametrize(
    ("body", "words", "status"),
    [
        (returning(RIGHT), ALL_CLEAR, "pass"),
        (returning(but(2, 7)), HAS_IT, "fail"),
        ("throw new Error('out of luck')", HAS_IT, "crash"),
        ("throw new Error('not yet implemented')", UNSURE, "unsupported"),
    ],
)
def test_a_probe_page_and_opfarm_agree(opened, device, tmp_path, body, words, status):
    page = opened(probe_page([device(body)], [ROOTS]))

    assert (verdict(page), imported(page, tmp_path)) == (words, [status])


def test_a_missing_api_that_was_asked_for_never_reads_as_the_all_clear(opened, device, target_of):
    lacking = target_of("webnn:npu")
    assert verdict(opened(roots_page(lacking))) == UNSURE

    page = opened(probe_page([device(returning(RIGHT)), lacking], [ROOTS]))

    assert verdict(page) == UNSURE
    assert "not tested on webnn:npu" in page.locator("#reason").inner_text()
    assert "this browser has no working webnn-npu" in page.locator("#paste").input_value()
    assert "does not have" not in page.locator("main").inner_text()
    assert verdict(opened(probe_page([device(returning(-RIGHT)), lacking], [ROOTS]))) == HAS_IT


def test_a_default_probe_clears_a_device_without_webnn_and_names_what_it_tested(opened, target_of, tmp_path):
    targets, _ = page_targets(tmp_path / "home", [], [])

    page = opened(probe_page([each for each in targets if each.spec.variant in ("cpu", "npu")], [ROOTS]))

    assert verdict(page) == CLEAR_SO_FAR
    assert page.locator("#reason").inner_text().splitlines() == [
        "It passes on tfjs@4.22.0:cpu.",
        "It was not tested on webnn:cpu, webnn:npu.",
    ]
    assert "Not tested: this browser has no working webnn-npu" in page.locator("#paste").input_value()
    assert verdict(opened(probe_page(targets[-1:], [ROOTS]))) == UNSURE


@pytest.mark.parametrize(("asked_as", "words"), [("tfjs:cpu", UNSURE), ("", CLEAR_SO_FAR)])
def test_a_backend_that_cannot_translate_the_call_is_named(opened, target_of, tmp_path, asked_as, words):
    unable = replace(target_of("tfjs:cpu"), asked_as=asked_as)
    case = case_of("abs", np.int64([-3, 2**40]))

    page = opened(probe_page([unable, target_of("ort-web:wasm,build=wasm")], [case]))

    assert verdict(page) == words
    assert "It was not tested on tfjs@4.22.0:cpu." in page.locator("#reason").inner_text()
    assert "int64" in page.locator("#results .verdict", has_text="Not tested").inner_text()
    assert imported(page, tmp_path) == ["pass"]


def test_other_cases_that_pass_do_not_answer_for_a_call_that_was_left_out(opened, device):
    sound, wide = device(returning(RIGHT)), case_of("abs", np.int64([-3]))

    assert verdict(opened(probe_page([sound], [wide, ROOTS]))) == UNSURE
    page = opened(probe_page([sound], [ROOTS, wide]))
    assert verdict(page) == CLEAR_SO_FAR
    assert "Not tested" in page.locator("#paste").input_value()


def test_an_api_that_goes_away_midway_is_no_all_clear(opened, phone, device, target_of):
    vanishing = "top.gone = true;" + returning(RIGHT)
    target = replace(target_of("tfjs:webgl"), library=device(vanishing).library, asked_as="")
    phone.add_init_script("if (top.gone) HTMLCanvasElement.prototype.getContext = () => null")

    assert verdict(opened(probe_page([target], [ROOTS, ROOTS.but(id="again")]))) == UNSURE


def test_a_library_that_does_not_load_is_no_verdict(opened, device):
    broken = replace(device(""), library=contents.pack({"tf.min.js": b"not ) a script"}))

    assert verdict(opened(roots_page(broken))) == UNSURE


def test_a_viewer_without_scripts_says_that_nothing_was_tested(browser, device, saved):
    with closing(browser.new_context(java_script_enabled=False)) as context:
        (page := context.new_page()).goto(saved(roots_page(device(""))))

        assert "nothing has been tested" in page.locator("#reason").inner_text()


NEVER = "const y = tf.zeros([2, 2]); y.data = () => new Promise(() => {}); return y"
LATE = f"for (const end = Date.now() + 1500; Date.now() < end; ); {returning(RIGHT)}"


@pytest.mark.parametrize("body", [NEVER, LATE], ids=["never", "late"])
def test_a_hang_is_the_fault(opened, device, body):
    page = opened(roots_page(device(body), timeout=1))

    assert verdict(page) == HAS_IT
    assert page.locator("#reason").inner_text() == "It hangs: there was no answer within 1 s."


def test_opfarm_reads_a_probes_hang_as_a_timeout(opened, device, tmp_path):
    page = opened(probe_page([device(NEVER)], [ROOTS], timeout=1))

    assert (verdict(page), imported(page, tmp_path)) == (HAS_IT, ["timeout"])


def test_a_tab_that_dies_in_a_case_has_the_fault_once_it_is_reloaded(browser, device, saved):
    stuck = device(f"top.stuck = true; {NEVER}")
    with closing(browsers.MortalTab(browser, saved(roots_page(stuck, timeout=3600)))) as tab:
        eventually(lambda: tab.evaluate("window.stuck"), "the case")
        tab.reload()  # in good order, which says nothing of the device
        eventually(lambda: tab.evaluate("window.stuck"), "the case to run again")

        tab.crash()
        tab.reload()

        pasted = eventually(lambda: tab.evaluate("document.getElementById('paste')?.value"), "the verdict")
        assert pasted.startswith(f"**{HAS_IT}**")
        assert "It crashes: the page died or froze" in pasted
        assert not tab.evaluate("window.stuck")
        tab.evaluate("document.getElementById('again').click()")
        eventually(lambda: tab.evaluate("window.stuck"), "another try")


def test_so_has_one_that_freezes_until_the_browser_ends_it(browser, device, saved):
    frozen = device("if (top.go) { console.log('stuck'); for (;;); }" + returning(RIGHT))
    with closing(browsers.MortalTab(browser, saved(roots_page(frozen, repeats=10**9)))) as tab:
        eventually(lambda: tab.evaluate("!!document.querySelector('iframe')"), "the page")
        assert "reload it" in tab.evaluate("document.getElementById('reason').innerText")
        tab.await_log("stuck", after="window.go = true")

        tab.crash()
        tab.reload()

        eventually(lambda: tab.evaluate("document.getElementById('paste')?.value"), "the verdict")
        assert tab.evaluate("document.getElementById('status').innerText") == HAS_IT


def test_a_lost_context_is_a_crash_as_it_is_for_opfarm(opened, device, target_of):
    lose = "tf.backend().gpgpu.gl.getExtension('WEBGL_lose_context').loseContext();"
    target = replace(target_of("tfjs:webgl"), library=device(lose + returning(RIGHT)).library)

    page = opened(roots_page(target))

    assert verdict(page) == HAS_IT
    assert "the WebGL context was lost" in page.locator("#reason").inner_text()


def test_what_fails_while_a_phone_shows_another_app_is_run_again(phone, device, saved):
    once = "if (!top.tried) { top.tried = true; top.setHidden(true); throw new Error('GPU taken'); }"
    phone.add_init_script(browsers.HIDING)
    phone.goto(saved(roots_page(device(once + returning(RIGHT)))))
    phone.wait_for_function("() => window.tried && !document.querySelector('iframe')", timeout=PATIENCE)
    assert phone.get_by_role("status").inner_text() == "Running…"

    phone.evaluate("setHidden(false)")

    assert verdict(phone) == ALL_CLEAR


def test_every_wrong_element_and_every_input_is_within_reach(opened, device):
    answer = np.where(MANY >= 500, -1, MANY)
    page = opened(probe_page([device(returning(answer))], [case_of("sqrt", MANY**2)]))
    results, inputs = page.locator("#results"), page.locator("#inputs")

    seen = rows(results)
    while (on := results.get_by_role("button", name="Next page")).is_enabled():
        on.dispatch_event("click")
        seen += rows(results)
    assert seen == [[f"[{n}]", str(n * n), str(n), "-1"] for n in range(500, 1000)]

    assert "0, 1, 4, 9" in inputs.inner_text().replace(".0", "")
    inputs.get_by_text("All 1,000 elements").click()
    inputs.get_by_role("spinbutton").fill("999")
    inputs.get_by_role("spinbutton").press("Enter")
    assert rows(inputs)[-1] == ["[999]", "998001"]
    assert page.evaluate("document.documentElement.scrollWidth") <= browsers.PHONE["viewport"]["width"]


def test_an_elements_row_has_the_inputs_that_were_broadcast_to_it(opened, target_of):
    case = case_of("sub", np.float32([[10], [20]]), np.float32([1, 2]))
    page = opened(probe_page([target_of("tfjs:cpu")], [case]))

    page.get_by_text("All 4 elements").click()

    expect(page.locator("tbody tr")).to_have_count(4)
    assert rows(page)[1:3] == [["[0, 1]", "10", "2", "8", "8"], ["[1, 0]", "20", "1", "19", "19"]]


def test_no_digit_of_a_wide_row_is_off_a_phones_screen(opened, target_of):
    case = case_of("pow", np.float32([1.2345678e-10]), np.float32([-1.5707964e-5]))
    page = opened(probe_page([target_of("tfjs:cpu")], [case]))

    page.get_by_text("The element of").click()

    expect(page.locator("td")).to_have_count(5)
    edges = page.locator("td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(edges) <= browsers.PHONE["viewport"]["width"]


def test_it_gives_text_to_paste_into_the_bug_report(opened, device):
    page = opened(roots_page(device(returning(but(1, 100)))))
    page.context.grant_permissions(["clipboard-read"])

    page.get_by_role("button", name="Copy").click()

    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    lines = page.evaluate("navigator.clipboard.readText()").splitlines()
    assert lines[:4] == [f"**{HAS_IT}**", "", "```", "Test: Roots"]
    assert lines[6].startswith("tfjs@4.22.0:cpu on chrom")
    assert lines[-2:] == ["    y0[0, 1]: x0 9, expected 3, got here 100", "```"]


def test_a_devices_own_words_cannot_end_the_fence(opened, device):
    page = opened(roots_page(device(r"throw new Error('a\n```\n# b')")))

    assert page.locator("#paste").input_value().splitlines().count("```") == 2


def test_it_follows_dark_mode(opened, device):
    browsers.assert_follows_dark_mode(opened(roots_page(device(returning(-RIGHT)))))


def test_firefox_gives_the_same_verdicts(device, saved, tmp_path):
    with firefox.launched(tmp_path / "profile") as tab:
        for answer, words in ((RIGHT, ALL_CLEAR), (-RIGHT, HAS_IT)):
            tab.send("Navigate", url=saved(roots_page(device(returning(answer)))))
            eventually(lambda: "device" in tab.text("#status"), "the verdict")

            assert tab.text("#status") == words
