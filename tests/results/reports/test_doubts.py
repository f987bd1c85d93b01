"""What a reader must not miss, in every format: inconclusive results, absent workers, and other rules."""

import csv
import io
import json
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from opfarm_results import reports
from opfarm_results.judging.profile import load_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.measurement import Usage
from opfarm_results.reports.formats import Format
from opfarm_suites.reference.expected import NUMERICS_VERSION, Allowance, Caveat
from tests.results.samples import (
    ROUNDED,
    TOO_WIDE,
    batch,
    case,
    inconclusive,
    measured,
    rounded,
    run,
    stored,
    target,
)

CASES = [case("cos/float32/usual"), case("cos/float32/huge", ordinary=False), case("abs/float32/usual")]
TEXTS = [each for each in Format if each is not Format.HTML]
"""The page is read in a browser, by the tests of the web."""
ALL_CLEAR = "Every case passed"


def load(store, *columns, profile=None, **fields):
    made = stored(store, f"r{len(store.runs())}", CASES, *columns, **fields)
    return Matrix.load(store, [made], profile=profile)


def text(matrix, format):
    content = reports.render(matrix, format)
    if format is Format.ZIP:
        content = ZipFile(io.BytesIO(content)).read("matrix.txt")
    return " ".join(content.decode().replace("<!---->", "").split())


def junit(matrix):
    root = ElementTree.fromstring(reports.render(matrix, Format.JUNIT))
    counts = [
        sum(int(suite.get(key)) for suite in root) for key in ("tests", "failures", "errors", "skipped")
    ]
    assert [int(root.get(key)) for key in ("tests", "failures", "errors")] == counts[:3]
    return counts, [error.get("type") for error in root.iter("error")]


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize(
    "results", [(inconclusive(), 0, 0), (0, inconclusive(), 0)], ids=["usual", "extreme"]
)
def test_an_inconclusive_result_comes_with_its_reason(store, format, results):
    said = text(load(store, (target("a"), *results)), format)

    assert "inconclusive" in said
    assert TOO_WIDE in said
    assert ALL_CLEAR not in said


def test_an_inconclusive_result_is_not_counted_as_passed(store):
    matrix = load(store, (target("a"), inconclusive(), 0, 0))

    assert "2/3 1 inconclusive" in text(matrix, Format.TABLE)
    counts = json.loads(text(matrix, Format.JSON))["targets"][0]["counts"]
    assert (counts["pass"], counts["inconclusive"]) == (2, 1)
    assert junit(matrix) == ([3, 0, 1, 0], ["inconclusive"])
    rows = list(csv.reader(io.StringIO(reports.render(matrix, Format.CSV_MATRIX).decode("utf-8-sig"))))
    assert [row[:2] for row in rows[1:]] == [["abs", "0"], ["cos", "inconclusive"]]


@pytest.mark.parametrize("format", TEXTS)
def test_a_rounded_input_is_named(store, format):
    assert ROUNDED in text(load(store, (target("a"), rounded(), 0, 0)), format)


def test_a_result_says_when_a_decomposition_stood_in(store):
    made, answers = run("r", target("a")), batch({0: 0, 1: 99, 2: 0})
    *lacking, own = answers.results
    results = (*(each.model_copy(update={"decomposed": ("cos",)}) for each in lacking), own)
    store.create_run(made, [CASES])
    store.add(answers.model_copy(update={"results": results}))
    matrix, words = Matrix.load(store, [made]), "The backend lacks cos, and ran its decomposition."

    said = [(each["status"], each["detail"]) for each in json.loads(text(matrix, Format.JSON))["results"]]
    assert said == [("pass", words), ("fail", words), ("pass", "")]
    counts = {Format.CSV: 2, Format.JUNIT: 2, Format.TABLE: 1, Format.MD: 1}
    assert {format: text(matrix, format).count(words) for format in counts} == counts


@pytest.mark.parametrize("format", TEXTS)
def test_a_nan_that_rounding_caused_is_no_pass(store, format):
    caveats = {Caveat.ROUNDED_INPUT: ROUNDED, Caveat.NAN_FROM_ROUNDING: "So the right answer is NaN."}

    said = text(load(store, (target("a"), measured(0, caveats=caveats), 0, 0)), format)

    assert "inconclusive" in said
    assert f"{ROUNDED} So the right answer is NaN." in said


@pytest.mark.parametrize("format", TEXTS)
def test_an_absent_worker_is_named(store, format):
    said = text(load(store, (target("a"), 0, 0, 0), absent=("studio",)), format)

    assert "studio" in said
    assert "absent" in said.lower()
    assert ALL_CLEAR not in said


@pytest.mark.parametrize("format", TEXTS)
def test_an_absent_workers_name_stays_text(store, format):
    said = text(load(store, (target("a"), 0, 0, 0), absent=("=1+1\x1b[2J",)), format)

    assert "\x1b" not in said
    assert format not in (Format.CSV, Format.CSV_MATRIX) or ",'=1+1" in said


def test_in_junit_what_was_not_measured_is_an_error(store):
    vanished = load(store, (target("a"), 0, None, None), (target("b"), 0, "unsupported", 0))

    assert junit(vanished) == ([6, 0, 2, 1], ["missing", "missing"])
    assert junit(load(store, (target("a"), 0, 0, 0), absent=("studio",))) == ([4, 0, 1, 0], ["absent"])


def test_in_junit_what_no_merged_run_asked_for_is_skipped(store):
    runs = stored(store, "a", CASES[:1], (target("a"), 0)), stored(store, "b", CASES[1:], (target("b"), 0, 0))

    assert junit(Matrix.load(store, runs)) == ([6, 0, 0, 3], [])


def test_a_worker_is_absent_from_a_merge_until_it_has_had_all_the_cases(store):
    studio = target("s", worker="studio")
    lacking = stored(store, "lacking", CASES, (target("a"), 0, 0, 0), absent=("studio",))
    some, rest = (
        stored(store, "some", CASES[:1], (studio, 0)),
        stored(store, "rest", CASES[1:], (studio, 0, 0)),
    )

    assert Matrix.load(store, [lacking, some]).absent == ("studio",)
    assert Matrix.load(store, [lacking, some], cases=[CASES[0].id]).absent == ()
    assert Matrix.load(store, [lacking, some, rest]).absent == ()
    assert Matrix.load(store, [lacking], on=["worker=desk"]).absent == ()


def test_only_later_results_from_each_of_its_targets_make_up_for_an_absent_worker(store):
    desk, cpu, gpu = target("a"), target("cpu", worker="studio"), target("gpu", worker="studio")
    earlier = stored(store, "earlier", CASES, (cpu, 0, 0, 0), (gpu, 0, 0, 0))
    lacking = stored(store, "lacking", CASES, (desk, 0, 0, 0), absent=("studio",), offline=(cpu, gpu))
    one = stored(store, "one", CASES, (cpu, 0, 0, 0))
    silent = stored(store, "silent", CASES, (gpu, None, None, None))
    other = stored(store, "other", CASES, (gpu, 0, 0, 0))

    for runs in ([earlier], [one], [earlier, one, silent]):
        assert Matrix.load(store, [lacking, *runs]).absent == ("studio",)
    assert Matrix.load(store, [lacking, one, other]).absent == ()


def test_selectors_choose_among_an_absent_workers_targets(store):
    mac = target("m", "a", worker="studio", os="macos")
    run = stored(store, "r", CASES, (target("a"), 0, 0, 0), absent=("studio",), offline=(mac,))

    assert Matrix.load(store, [run], on=["os=linux"]).absent == ()
    assert Matrix.load(store, [run], on=["backend=a"]).absent == ("studio",)


def test_a_worker_that_was_waited_for_is_absent_until_it_delivers_anything(store):
    desk, mac = (target("a"), 0, 0, 0), target("m", worker="studio")

    for id, first, absent in (("never", None, ("studio",)), ("late", 0, ())):
        run = stored(store, id, CASES, desk, (mac, first, None, None), offline=(mac,))
        assert Matrix.load(store, [run]).absent == absent


def test_the_note_on_an_absent_worker_has_no_markup(store):
    said = text(load(store, (target("a"), 0, 0, 0), absent=("studio",)), Format.MD)

    assert "opfarm workers drain NAME" in said
    assert "\\`" not in said


@pytest.mark.parametrize("format", TEXTS)
def test_a_run_says_which_rules_measured_it(store, format):
    older = NUMERICS_VERSION - 1
    words = {Format.JSON: f'"numerics":{older}', Format.JUNIT: f'name="numerics" value="{older}"'}.get(
        format, f"older rules than this opfarm's (numerics {older}, not {NUMERICS_VERSION})"
    )

    assert words in text(load(store, (target("a"), 0, 0, 0), numerics=older), format)
    assert words not in text(load(store, (target("a"), 0, 0, 0)), format)


def by_wgsl(**usage):
    """It fails the default allowance."""
    failing = measured(99)
    return measured(99, usage=failing.usage | {Allowance.WGSL: Usage(**usage)})


GPU_RESULTS = by_wgsl(ratio=0.5), by_wgsl(ratio=0, unspecified=True), by_wgsl(ratio=2, over=1)


@pytest.mark.parametrize("format", [Format.TABLE, Format.MD])
def test_a_gpus_failures_are_counted_by_wgsls_own_rules(store, format):
    said = text(load(store, (target("gpu", "wgpu:vulkan"), *GPU_RESULTS)), format)

    assert "Within WGSL's own rules: 2 of 3 failures on wgpu vulkan. For 1 of those, WGSL promises" in said


def test_wgsl_excuses_no_crash_no_cpu_and_no_users_kernel(store):
    columns = [
        (target("gpu", "wgpu:vulkan"), "crash", 99, by_wgsl(ratio=0.5)),
        (target("web", "tfjs:webgpu", api="webgpu"), *GPU_RESULTS),
        (target("own", "wgpu:vulkan", kernel="cos=my.wgsl"), *GPU_RESULTS),
        (target("cpu", "numpy"), *GPU_RESULTS),
    ]

    def within(matrix):
        targets = json.loads(text(matrix, Format.JSON))["targets"]
        return {each["id"]: each["wgsl"]["within"] for each in targets if each["wgsl"]}

    assert within(load(store, *columns)) == {"gpu": 1, "web": 2}
    assert within(load(store, *columns, profile=load_profile("wgsl"))) == {}
