"""A repro page judges as opfarm does. Another device is a real library, with a planted answer."""

import io
import json
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from opfarm_orchestrator.libraries import contents
from opfarm_orchestrator.triage.reporter import page_targets
from opfarm_orchestrator.triage.repro.page import probe_page, repro_page
from opfarm_suites.tensor import DType
from opfarm_worker.packing import packed
from tests.orchestrator.triage.answers import ANSWERS, REPORTED, RIGHT, ROOTS, but, key_of
from tests.support import browsers, firefox, needs
from tests.support.homes import LIBRARY_CACHE, Home, eventually
from tests.support.pages import HOSTILE
from tests.support.verdicts import ALL_CLEAR, HAS_IT, PATIENCE, UNSURE, rows, verdict
from tests.worker.lowering.checked import case_of

MANY = np.arange(1000, dtype=np.float32)


@pytest.fixture(scope="module")
def target_of(tmp_path_factory):
    needs.program("npm", package="npm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPFARM_LIBRARY_CACHE", str(LIBRARY_CACHE))
        yield lambda spec: page_targets(tmp_path_factory.mktemp("home"), [spec], [])[0][0]


@pytest.fixture(scope="module")
def browser():
    path, flags = browsers.chromium()["OPFARM_BROWSER"], browsers.SWIFTSHADER.split()
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-webgpu", *flags])
        with closing(launched):
            yield launched


@pytest.fixture
def saved(tmp_path):
    def save(html):
        (file := tmp_path / f"{len(list(tmp_path.iterdir()))}.html").write_text(html)
        return file.as_uri()

    return save


@pytest.fixture
def phone(browser):
    with closing(browser.new_context(offline=True, **browsers.PHONE)) as context:
        yield context.new_page()


@pytest.fixture
def opened(phone, saved):
    def open_text(html):
        phone.goto(saved(html), timeout=PATIENCE)
        verdict(phone)
        return phone

    return open_text


@pytest.fixture(scope="module")
def device(target_of):
    """tfjs, in which `tf.sqrt` is a function with this body."""
    target = target_of("tfjs:cpu")
    with zipfile.ZipFile(io.BytesIO(target.library)) as archive:
        library = archive.read("tf.min.js")

    def planted(body):
        patch = f"\n;globalThis.tf = {{ ...tf, sqrt() {{ {body} }} }};"
        return replace(target, library=contents.pack({"tf.min.js": library + patch.encode()}))

    return planted


def returning(answer):
    return f"return tf.tensor({json.dumps(answer.tolist())})"


def roots_page(target, key=None, **more):
    return repro_page(target, (ROOTS,), key or key_of(ROOTS), REPORTED, "Roots", "It gave 100.", **more)


def imported(page, tmp_path):
    """opfarm's own verdicts on the file that a probe page saves."""
    with page.expect_download() as download:
        page.get_by_role("link", name="Save all results").click()
    home = Home(tmp_path / "reader")
    download.value.save_as(sent := home.folder / "sent.json")
    home("import", sent)
    return [result["status"] for result in home.report()["results"]]


# tfjs's script names each output and its type itself.
@pytest.mark.parametrize(
    ("answer", "wrong"), [a for a in ANSWERS if a.id not in ("another type", "no output")]
)
def test_a_page_calls_wrong_whatever_opfarm_does(opened, device, answer, wrong):
    page = opened(roots_page(device(returning(answer))))

    assert verdict(page) == (HAS_IT if wrong else ALL_CLEAR)


def test_it_shows_the_reported_element_and_those_that_are_wrong_here(opened, device):
    page = opened(roots_page(device(returning(but(3, np.nan)))))

    assert rows(page) == [["[0, 1]", "9", "3", "3"], ["[1, 1]", "25", "5", "NaN"]]
    assert page.locator(".wrong").all_inner_texts() == ["NaN"]
    assert page.locator("#reason").inner_text() == "y0 is wrong at 1 of 4 elements."


def test_it_names_a_wrong_shape(opened, device):
    page = opened(roots_page(device(returning(RIGHT.ravel()))))

    assert page.locator(".verdict").inner_text() == "y0 is float32[4], not float32[2,2]."


@pytest.mark.parametrize(
    ("error", "words"),
    [("out of luck", HAS_IT), ("not yet implemented", UNSURE)],
)
def test_a_crash_is_wrong_and_what_is_unsupported_is_not_judged(opened, device, error, words):
    assert verdict(opened(roots_page(device(f"throw new Error({error!r})")))) == words


def test_an_inconclusive_case_gets_no_all_clear_but_can_still_be_wrong(opened, device):
    key = replace(key_of(ROOTS), inconclusive=HOSTILE)

    page = opened(roots_page(device(returning(RIGHT)), key))

    assert verdict(page) == UNSURE
    assert page.locator(".verdict").inner_text() == f"Inconclusive: {HOSTILE}"
    assert verdict(opened(roots_page(device(returning(-RIGHT)), key))) == HAS_IT


def test_it_judges_by_the_profile_of_its_run(opened, device):
    target = device(returning(but(1, 3.001)))

    assert verdict(opened(roots_page(target, key_of(ROOTS, "absolute = 0.01")))) == ALL_CLEAR


def test_a_flaky_fault_gets_as_many_tries_as_it_took_to_shrink(opened, device):
    third = f"if ((globalThis.calls = (globalThis.calls ?? 0) + 1) === 3) {returning(-RIGHT)};"
    target = device(third + returning(RIGHT))

    assert verdict(opened(roots_page(target, repeats=2))) == ALL_CLEAR
    assert verdict(opened(roots_page(target, repeats=5))) == HAS_IT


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


def test_a_missing_api_never_reads_as_the_all_clear(opened, device, target_of):
    lacking = target_of("webnn:npu")
    assert verdict(opened(roots_page(lacking))) == UNSURE

    page = opened(probe_page([device(returning(RIGHT)), lacking], [ROOTS]))

    assert verdict(page) == UNSURE
    assert "could not be checked on webnn:npu" in page.locator("#reason").inner_text()
    assert "this browser has no working webnn-npu" in page.locator("#paste").input_value()
    assert "does not have" not in page.locator("main").inner_text()
    assert verdict(opened(probe_page([device(returning(-RIGHT)), lacking], [ROOTS]))) == HAS_IT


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


def test_a_probe_page_says_so_where_an_output_is_too_large_to_judge(opened, target_of):
    page = opened(probe_page([target_of("tfjs:cpu")], [case_of("abs", np.zeros(2**19 + 1, np.float32))]))

    assert verdict(page) == UNSURE
    assert "too large to judge here" in page.locator(".verdict").inner_text()


def test_every_type_is_read_from_an_onnx_model(opened, target_of):
    signed = np.array([-3, 0, 7])
    cases = [
        case_of("neg", signed.astype(dtype)) for dtype in ("float16", "float32", "int8", "int32", "int64")
    ]
    cases += [case_of("identity", np.abs(signed).astype(dtype)) for dtype in ("uint8", "uint32", "uint64")]
    cases += [
        case_of("sqrt", np.float16([-1, np.inf])),
        case_of("isNaN", np.float32([1, np.nan])),
        case_of("argMax", np.float32([1, 3, 2]), axis=0),
        case_of("split", np.float32([1, 2]), splits=2),
    ]
    cases = [case.but(sequence="one library") for case in cases]

    page = opened(probe_page([target_of("ort-web:wasm,build=wasm")], cases))

    assert page.locator(".verdict").all_inner_texts() == ["Every element passes the profile default."] * 12


@pytest.mark.parametrize(("build", "words"), [("default", HAS_IT), ("webgpu", ALL_CLEAR)])
def test_a_page_holds_the_build_that_its_spec_names(opened, target_of, build, words):
    image = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    case = case_of("maxPool2d", image, windowDimensions=(2, 2), dilations=(2, 2))
    target = target_of(f"ort-web@1.31.1:webgpu,build={build}")

    assert verdict(opened(repro_page(target, (case,), key_of(case), None, "Pool", ""))) == words


JUDGE_BYTES = """async ([got, key]) => {
  const tensor = ([dtype, shape, bytes]) => ({ dtype, shape, data: Uint8Array.from(bytes) });
  const [values, lows, highs] = key.map(tensor);
  const { judgeOutputs } = await import("https://library.invalid/opfarm/judge.js");
  const [y] = judgeOutputs({ y: tensor(got) }, [{ name: "y", spots: [] }], () => ({ values, lows, highs }));
  return y.wrong.map((at) => [at, y.expected.data[at], y.got.data[at]]);
}"""


@pytest.mark.parametrize(("dtype", "first"), [(DType.INT4, -8), (DType.UINT4, 15)])
def test_a_page_judges_four_bit_integers(opened, device, dtype, first):
    """Neither tfjs nor ONNX Runtime Web gives such a result, so the judge is handed the bytes."""
    case = case_of("quantizeLinear", np.float32([first, 3, 7]), np.float32([1]), dtype.rounded([0]))
    (key,) = key_of(case).outputs
    page = opened(roots_page(device("")))

    def judged(*answer):
        arrays = (dtype.rounded(answer), key.values, key.lows, key.highs)
        got, *rest = ([x.dtype.name, list(x.shape), packed(x).tolist()] for x in arrays)
        return page.evaluate(JUDGE_BYTES, [got, rest])

    assert judged(first, 3, 7) == []
    assert judged(3, first, 7) == [[0, first, 3], [1, 3, first]]
    assert judged(first, 3, 5) == [[2, 7, 5]]
