import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records import spelling
from opfarm_results.records.measurement import Deviation, Tally, Usage
from opfarm_results.reports import md
from opfarm_results.reports.formats import Format
from opfarm_results.reports.schema import Report
from opfarm_results.wording import wording
from opfarm_suites.reference.expected import Allowance
from tests.results.samples import case, element, measured, scalar, stored, target

TEXT_FORMATS = [format for format in Format if format is not Format.ZIP]


def text(matrix, format, **options):
    return reports.render(matrix, format, **options).decode()


def rows(matrix, format, **options):
    return list(csv.reader(io.StringIO(text(matrix, format, **options))))


@pytest.fixture
def matrix(store):
    cases = [
        case("cos/float32/usual"),
        case("cos/float32/huge", ordinary=False),
        case("pow 30/float32/usual"),
        case("pow 5/float32/usual"),
        case("pow 5/float32/more"),
        case("add/int32/usual"),
    ]
    huge = measured(2130311895, element(222031360, -0.97648376, 1, 2130311895))
    crash = ("crash", "killed by SIGSEGV\nloading\ncompiling\nassertion failed")
    gpu = target("gpu", "wgpu:vulkan", device="0", device_name="lavapipe", software="true")
    columns = [
        (target("numpy"), 1, 1, 0, 0, 0, 0),
        (gpu, 3, huge, 26, 1, "unsupported", crash),
        (target("wasm", "wasmtime:simd"), 1, None, ("error", "disk full"), None, None, "unsupported"),
    ]
    return Matrix.load(store, [stored(store, "r1", cases, *columns)])


TABLES = """\
float32      numpy      wgpu       wasmtime
                        vulkan     simd
                        lavapipe*
-----------  ---------  ---------  ---------
cos          1 ok        3 ok !1   1 ok ?1
pow 5        0 ok        1 part      -
pow 30       0 ok       26 FAIL      error
-----------  ---------  ---------  ---------
passed       5/5        2/5        1/5
failed                  2
unsupported             1
in error                           1
missing                            3

int32        numpy      wgpu       wasmtime
                        vulkan     simd
                        lavapipe*
-----------  ---------  ---------  ---------
add          0 ok       CRASH      n/a
-----------  ---------  ---------  ---------
passed       1/1        0/1        -/1
crashed                 1
unsupported                        1
"""


def test_the_table(matrix):
    table = text(matrix, Format.TABLE)
    assert TABLES in table
    assert table.isascii()
    assert "part: some passed" in table
    assert "HANG" not in table
    assert re.sub(r"\x1b\[[\d;]+m", "", text(matrix, Format.TABLE, color=True)) == table
    assert "\x1b[1;31m26 FAIL" in text(matrix, Format.TABLE, color=True)


def test_the_table_ends_with_the_findings_worst_first(matrix):
    words = " ".join(text(matrix, Format.TABLE).split())
    assert re.findall(r"\d\. (\w[^.]*?) on wgpu vulkan lavapipe\.", words) == [
        "add crashes",
        "pow 30 is inaccurate",
        "cos is inaccurate for extreme inputs",
    ]
    assert "killed by SIGSEGV ... assertion failed" in words
    assert "cos/float32/huge on wgpu vulkan lavapipe, input 222031360: expected -0.97648376, got 1." in words
    assert "The first is pow 30/float32/usual: disk full" in words


def test_a_finding_is_told_once_for_all_targets_by_the_element_that_fails(store):
    """The element at max ULP can be within its allowance, where terms cancel."""
    usage = {Allowance.DEFAULT: Usage(ratio=4, over=1, worst=element(x=7, ulp=8), allowed=2)}
    cancelling = measured(5000, element(x=9, ulp=5000), usage=usage)
    columns = [(target(name), what) for name, what in zip("abcd", [20, cancelling, 0, 30], strict=True)]
    matrix = Matrix.load(store, [stored(store, "r", [case("linear/float32/x")], *columns)])
    table = text(matrix, Format.TABLE)
    assert "1. linear is inaccurate on a, b and d" in table
    assert "input 7: expected 1, got 2.\n     Off by 8 ULP; the budget is 2 ULP" in table
    result = json.loads(text(matrix, Format.JSON))["results"][1]
    assert (result["worst"]["inputs"], result["failure"]["inputs"]) == ([9], [7])


@pytest.mark.parametrize("what", [None, "error", "unsupported"])
def test_nothing_unmeasured_looks_like_a_pass_or_a_fail(store, what):
    matrix = Matrix.load(store, [stored(store, "r", [case("abs/float32/x")], (target("a"), what))])
    for format in (Format.TABLE, Format.MD):
        report = text(matrix, format)
        assert not re.search(r"\bok\b|FAIL|0/1", report)
        assert "Nothing was measured" in report


def crowd(store, targets, names):
    cases = [
        case(f"{name}/float32/{kind}", ordinary=kind == "usual") for name in names for kind in ("usual", "x")
    ]
    columns = [
        (
            target(f"t{n}", "onnxruntime:cpu", worker=f"机器-{n}", device_name="GeForce RTX 4090 Laptop"),
            *results,
        )
        for n in range(targets)
        for results in [[4320708, 99] * len(names)]
    ]
    return Matrix.load(store, [stored(store, "r", cases, *columns)])


@pytest.mark.parametrize(
    ("targets", "width", "tables"), [(6, 100, 1), (40, 100, 7), (40, 240, 3), (3, 40, 3)]
)
def test_the_table_keeps_to_its_width(store, targets, width, tables):
    table = text(crowd(store, targets, ["instanceNormalization"]), Format.TABLE, width=width)
    assert max(map(cell_len, table.splitlines())) <= width
    assert len(re.findall("^passed", table, re.MULTILINE)) == tables
    assert table.count("4.3M FAIL!1") == targets


def test_values_are_shown_short_and_whole_numbers_exactly():
    values = [581623872, 0.1, 1e30, 6.05e-39, -0.0]
    assert [spelling.show(scalar(v)) for v in values] == ["581623872", "0.1", "1e+30", "6.05e-39", "-0"]
    assert [spelling.show(scalar(v, "float16")) for v in (65504, 0.3)] == ["65504", "0.30004883"]


def test_compact_figures():
    figures = {
        9999: "9999",
        10_000: "10k",
        999_499: "999k",
        999_500: "1.0M",
        9_960_000: "10M",
        2**64 - 1: "18E",
    }
    assert {figure: wording.compact(figure) for figure in figures} == figures


def test_json(matrix):
    report = json.loads(text(matrix, Format.JSON))
    jsonschema.validate(report, Report.model_json_schema())
    assert (report["format"], report["run"]) == (
        1,
        {"id": "r1", "state": "incomplete", "profile": "default", "absent": []},
    )
    results = {(result["case"], result["target"]): result for result in report["results"]}
    assert len(results) == len(report["results"]) == 18
    huge = results["cos/float32/huge", "gpu"]
    assert (huge["status"], huge["findings"], huge["max_ulp"]) == ("fail", ["inaccurate"], 2130311895)
    wanted = {"index": [0], "inputs": [222031360.0], "expected": -0.97648376, "actual": 1.0}
    assert huge["worst"].items() >= (wanted | {"actual_bits": "0x3f800000"}).items()
    missing = results["cos/float32/huge", "wasm"]
    assert (missing["status"], missing["max_ulp"], missing["worst"]) == ("missing", None, None)
    assert [device["targets"] for device in report["devices"]] == [["numpy", "wasm"], ["gpu"]]


def test_json_is_strict(store):
    inf, nan = float("inf"), float("nan")
    deviations = {
        Deviation.NON_FINITE: Tally(count=2, worst=element(inf, nan, -inf)),
        Deviation.SIGNED_ZERO: Tally(count=1, worst=element(0.0, -0.0, 0.0, 0)),
    }
    usage = {Allowance.DEFAULT: Usage(ratio=0, non_finite=2)}
    odd = measured(0, deviations=deviations, usage=usage, max_abs=inf)
    wide = measured(1, element(2**63 - 1, -(2**63), 1, 1, "int64"))
    run = stored(store, "r", [case("abs/float32/x"), case("abs/int64/x")], (target("a"), odd, wide))
    odd, wide = json.loads(text(Matrix.load(store, [run]), Format.JSON), parse_constant=pytest.fail)[
        "results"
    ]
    assert [odd["worst"][key] for key in ("inputs", "expected", "actual")] == [
        ["Infinity"],
        "NaN",
        "-Infinity",
    ]
    assert (odd["deviations"]["signed-zero"]["worst"]["expected"], odd["max_abs"]) == ("-0", "Infinity")
    assert (wide["worst"]["inputs"], wide["worst"]["expected"]) == ([2**63 - 1], -(2**63))


def test_csv(matrix):
    header, *body = rows(matrix, Format.CSV)
    assert len(body) == 18
    huge = dict(zip(header, body[7], strict=True))
    wanted = {
        "case": "cos/float32/huge",
        "status": "fail",
        "max_ulp": "2130311895",
        "expected": "-0.97648376",
    }
    assert huge.items() >= wanted.items()
    assert {len(row) for row in body} == {len(header)}


def test_csv_matrix(matrix):
    assert rows(matrix, Format.CSV_MATRIX) == [
        ["row", "numpy", "wgpu vulkan lavapipe", "wasmtime simd"],
        ["cos", "1", "3", "1"],
        ["pow 5", "0", "1", "missing"],
        ["pow 30", "0", "26", "error"],
        ["add (int32)", "0", "crash", "unsupported"],
    ]
    assert rows(matrix, Format.CSV_MATRIX, by_device=True)[1] == ["cos", "1", "1", "3"]


def test_junit_counts_agree_with_its_cases(matrix):
    root = ElementTree.fromstring(reports.render(matrix, Format.JUNIT))
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["18", "3", "4"]
    for suite in root:
        for key, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            assert int(suite.get(key)) == len(list(suite.iter(tag)))
    failure = root.find(".//testcase[@name='pow 30/float32/usual']/failure")
    assert failure.text == "opfarm run --suite quick --case 'pow 30/float32/usual' --backend wgpu:vulkan"


@pytest.mark.parametrize("format", [Format.TABLE, Format.MD])
def test_by_device(matrix, format):
    assert re.findall(r"desk: \w+", text(matrix, format, by_device=True)) == ["desk: cpu", "desk: lavapipe"]
    assert "desk: " not in text(matrix, format)


def test_markdown_sheds_passing_rows_and_then_is_cut(store, monkeypatch):
    cases = [case(f"op{n}/float32/x") for n in range(200)]
    matrix = Matrix.load(store, [stored(store, "r", cases, (target("a"), *[0] * 199, 99))])
    assert "| op0 | 0 ok |" in text(matrix, Format.MD)
    monkeypatch.setattr(md, "LIMIT", 1500)
    shed = text(matrix, Format.MD)
    assert "| op199 | **99 FAIL** |" in shed
    assert "199 of the rows" in shed
    assert len(shed) <= 1500
    monkeypatch.undo()
    store.prune(["r"])
    cut = reports.render(crowd(store, 1, [f"{n}{'算' * 40}" for n in range(500)]), Format.MD)
    assert 60_000 < len(cut) <= 65_536
    assert b"cut here" in cut


ODD = '=1+1;@x <script>"&]]>|`*[a](b)\x1b[2J\x00\x9b\u202e\ufffe\n# y'


@pytest.fixture
def odd(store):
    cases = [case(f"abs/float32/{n}").but(id=f"{ODD}{n}", row=f"{ODD}{n}", operator=ODD) for n in range(4)]
    on = target(ODD, worker=ODD, device_name=ODD, **{ODD: ODD})
    worst = element(ulp=99).model_copy(update={"output": ODD, "inputs": ()})
    column = on, ("crash", ODD), ("error", ODD), measured(99, worst), measured(0, wrong_shape=ODD)
    fields = {"label": ODD, "suites": (ODD,), "profile": ODD, "profile_source": "ulp = 1"}
    return Matrix.load(store, [stored(store, "r", cases, column, (target("b"), 0, 0, 0, 0), **fields)])


@pytest.mark.parametrize("by_device", [False, True])
@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_no_format_can_steer_a_terminal(odd, format, by_device):
    report = text(odd, format, by_device=by_device)
    assert "".join(report.replace("\r\n", "\n").split("\n")).isprintable()
    assert "1+1" in report


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)


def test_outside_text_stays_text(odd):
    assert json.loads(text(odd, Format.JSON))["results"][0]["detail"] == ODD
    assert Tags(text(odd, Format.HTML)).tags.count("script") == 2, "the data and the program"
    assert len(list(ElementTree.fromstring(reports.render(odd, Format.JUNIT)).iter("testcase"))) == 8
    for format in (Format.CSV, Format.CSV_MATRIX):
        fields = [part for row in rows(odd, format) for field in row for part in field.split(";")]
        assert not [field for field in fields if field.startswith(("=", "@"))]
    markdown = text(odd, Format.MD)
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    tags = Tags(page).tags
    assert not {"script", "a", "h1"} & set(tags)
    assert (tags.count("td"), tags.count("em")) == (2 * 3 + 5 * 3, 1)
    assert "@x" not in re.sub("<code>.*?</code>", "", page)


def test_naming_the_formats_imports_nothing_heavy():
    code = "import sys, opfarm_results.reports.formats; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(format.suffix.startswith(".") and "/" in format.media_type for format in Format)


def test_scores_line_up_across_devices(matrix):
    scores = text(matrix, Format.TABLE, by_device=True).split("Cases passed\n")[1].split("\n\n")[0]
    assert len({line.index("/") for line in scores.splitlines() if "/" in line}) == 1
