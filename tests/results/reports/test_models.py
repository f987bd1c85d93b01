"""A run of models, in each format but the page."""

import csv
import io
import json
import math
import shlex
from xml.etree import ElementTree

import jsonschema
import pytest

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.measurement import Likeness
from opfarm_results.reports.formats import Format
from opfarm_results.reports.schema import Report
from tests.results.model_samples import (
    BAD_SQRT,
    PASSING,
    UNKNOWN,
    model,
    narrow,
    off,
    out_of_range,
    right,
    unjudged,
)
from tests.results.samples import case, stored, target


@pytest.fixture
def show(store):
    def show(run, format="table", cases=(), **options):
        return reports.render(Matrix.load(store, [run], cases=cases), format, **options).decode()

    return show


@pytest.fixture
def sample(store):
    return stored(store, "r", model(), (target("a", "numpy"), *PASSING), (target("b", "wgpu:gl"), *BAD_SQRT))


def flat(text):
    return " ".join(text.split())


def test_the_terminal_has_a_line_for_each_target_the_first_culprit_and_the_next_command(show, sample):
    text = show(sample)

    assert text.split("\n\n")[-1].splitlines() == [
        "m.onnx, with the output y",
        "  target   verdict  nodes judged  max error  cosine",
        "  numpy    pass     4 of 4        2e-06      1.000000",
        "  wgpu gl  FAIL     4 of 4        4.78       0.610000",
        "    Node /layer/1 is inaccurate, like 1 more Sqrt node.",
        "      Sqrt(float32[2,3]) -> float32[2,3]",
        "      At [0] it got 1.002, which should be 1 (0.2% off).",
        "    Next: opfarm shrink m.onnx/Sqrt/1 --target wgpu:gl --run r",
    ]
    assert "ULP" not in text
    assert "MatMul" not in text


def test_markdown_says_the_same(show, sample):
    text = show(sample, "md")

    assert "| wgpu gl | FAIL | 4 of 4 | 4.78 | 0.610000 |" in text
    assert "Node /layer/1 is inaccurate, like 1 more Sqrt node. `Sqrt(float32[2,3]) -> float32[2,3]`" in text
    assert "`opfarm shrink m.onnx/Sqrt/1 --target wgpu:gl --run r`" in text
    assert "ULP" not in text


def test_json_has_an_entry_for_each_model_and_target(show, store):
    broken = off(error=math.inf, cosine=None), *BAD_SQRT[1:]
    run = stored(store, "r", model(), (target("a"), *PASSING), (target("b"), *broken))
    report = json.loads(show(run, "json"), parse_constant=pytest.fail)

    jsonschema.validate(report, Report.model_json_schema())
    keys = "model", "target", "status", "culprits", "outputs"
    assert [[entry[key] for key in keys] for entry in report["models"]] == [
        ["m.onnx", "a", "pass", [], {"y": {"max_abs_error": 2e-6, "cosine": 1}}],
        [
            "m.onnx",
            "b",
            "fail",
            ["/layer/1", "/layer/3"],
            {"y": {"max_abs_error": "Infinity", "cosine": None}},
        ],
    ]
    assert [result["node"] for result in report["results"][:3]] == [None, "/layer/0", "/layer/1"]


def test_csv_and_junit_name_the_node(show, sample):
    rows = csv.DictReader(io.StringIO(show(sample, "csv")))
    failed = ElementTree.fromstring(show(sample, "junit")).findall(".//failure/..")

    assert [row["node"] for row in rows if row["status"] == "fail"] == ["", "/layer/1", "/layer/3"]
    assert [each.get("name") for each in failed][:2] == ["m.onnx/whole", "m.onnx/Sqrt/1 (/layer/1)"]


def test_a_whole_that_fails_alone_names_the_nodes_that_it_was_narrowed_to(show, store):
    cases = model()
    run = stored(store, "r", cases, (target("a"), off(), 0, 0, 0, 0))
    assert "though no node fails alone. It was not narrowed" in flat(show(run))

    narrow(store, run, "a", cases[2:4])
    text = flat(show(run))
    assert "still fail together: /layer/1 and /layer/2. Sqrt(float32[2,3]) -> float32[2,3]; Add(" in text
    assert "opfarm shrink m.onnx/whole" in text


def test_a_crash_is_told_with_its_cause(show, store):
    crash = "crash", "killed by SIGSEGV. Its last output:\nA long log"
    run = stored(store, "r", model(), (target("a"), right(), 0, crash, 99, 0))

    text = flat(show(run))
    assert "Node /layer/1 crashes. Sqrt(float32[2,3]) -> float32[2,3] Killed by SIGSEGV Also" in text
    assert "Also failing: 1 node of Add. On these inputs, the whole model's outputs are still right." in text


def test_a_pass_of_nodes_alone_is_not_a_bare_pass(show, store, sample):
    run = stored(store, "part", model(), (target("a"), "unsupported", "unsupported", 0, 0, 0))

    text = flat(show(run))
    assert "a only nodes pass 3 of 4 - -" in text
    assert (
        "unsupported here, so only 3 of its 4 nodes ran, each alone. Unsupported: 1 node of MatMul." in text
    )
    chosen = flat(show(sample, cases=["/layer/0"]))
    assert chosen.count("only nodes pass") == 2
    assert "The whole model was not tried here, only 1 node of it." in chosen


def test_under_a_precision_each_way_of_breaking_is_named(show, store):
    over, under = out_of_range("It overflows. It holds -3e38."), out_of_range("It underflows. It is 1e-12.")
    cases = model(["Add", "Add", "Add", "Exp"], precision="float16")
    run = stored(store, "r", cases, (target("a"), *PASSING), (target("b"), off(), over, under, under, off()))

    text = flat(show(run))
    for words in (
        "m.onnx in float16",
        "a safe 4 of 4",
        "b NOT SAFE 4 of 4",
        "Node /layer/0 overflows. Add(float16[2,3]) -> float16[2,3] It holds -3e38.",
        "Node /layer/1 underflows, like 1 more Add node.",
        "Node /layer/3 loses accuracy.",
        "Next: opfarm explain r",
    ):
        assert words in text


def test_inconclusive_nodes_are_folded_by_reason_with_the_targets_that_disagree(show, store):
    random = unjudged(reason="It is random.")
    columns = [
        (target(id), right(), unjudged(), unjudged(error), unjudged(), random)
        for id, error in {"a": 0.0, "b": 0.5, "c": 0.0}.items()
    ]

    text = flat(show(stored(store, "r", model(), *columns)))
    assert "a inconclusive 0 of 4" in text
    assert (
        f"Not judged: /layer/0 and 2 more. {UNKNOWN} The targets disagree on 1 of them, most on /layer/1. "
        "The max difference from a stand-in is 0.5 on b; 0 on a and c."
    ) in text
    assert "Not judged: /layer/3. It is random. The targets give the same results there." in text


def test_the_next_command_names_one_target_alone(show, store):
    targets = (
        target("t0", "numpy"),
        target("t1", "numpy", kernel="sqrt=high.wat"),
        target("t2", "numpy", worker="laptop"),
    )
    columns = [(each, off(), *(99 * (node == n) for node in range(4))) for n, each in enumerate(targets)]

    lines = show(stored(store, "r", model(), *columns)).splitlines()
    assert [shlex.split(line)[5] for line in lines if "Next:" in line] == ["t0", "sqrt=high.wat", "laptop"]


def test_fifty_outputs_are_told_by_the_worst(show, store):
    outputs = {f"y{n}": Likeness(max_abs_error=n / 1000, cosine=1 - n / 1000) for n in range(50)}
    text = show(stored(store, "r", model(), (target("a"), right(outputs=outputs), 0, 0, 0, 0)))

    assert "by the worst of its 50 outputs" in text
    assert flat(text).endswith("a pass 4 of 4 0.049 0.951000")


def test_a_hundred_targets_fit_a_screen(show, store):
    cases = model(["Add"] * 20)
    columns = [
        (target(f"t{n}"), right(error=n), *(99 * (node == n) for node in range(20))) for n in range(100)
    ]
    text = show(stored(store, "r", cases, *columns))

    assert len(text.splitlines()) <= 45
    assert "t20 and 79 more pass 20 of 20 99 " in flat(text)
    assert "Of 16 more targets, 16 failed." in text


def test_a_tree_of_folders_is_counted_and_only_a_few_failures_are_told(show, store):
    cases = [each for n in range(1200) for each in model(["Add"], f"test_{n}")]
    results = [each for n in range(1200) for each in [off() if n % 100 == 7 else 0] * 2]
    text = show(stored(store, "r", cases, (target("a"), *results), (target("b"), *[0] * 2400)))

    assert len(text.splitlines()) <= 45
    assert "Of 1,200 models, 12 failed and 1,188 passed on a." in text
    assert "Of 1,200 models, 1,200 passed on b." in text
    assert "Failing: test_7, test_107," in text
    assert text.count("Next:") == 3


@pytest.mark.parametrize("format", ["table", "md"])
def test_a_run_of_a_model_and_operators_shows_each_apart(show, store, format):
    run = stored(store, "r", [*model(), case("cos/float32/x")], (target("a"), *BAD_SQRT, 3))

    text = flat(show(run, format))
    for words in ("3 ok", "1/1", "Nothing failed outside the models.", "Node /layer/1 is inaccurate"):
        assert words in text
    assert "MatMul" not in text


def test_a_narrow_terminal_wraps_all_but_the_command(show, store):
    run = stored(store, "r", model(), (target("a", device_name="a long name " * 4), *BAD_SQRT))

    assert [line for line in show(run, width=50).splitlines() if len(line) > 50] == [
        "    Next: opfarm shrink m.onnx/Sqrt/1 --target a --run r"
    ]


@pytest.mark.parametrize("format", sorted(set(Format) - {Format.ZIP, Format.HTML}))
def test_names_stay_text(show, store, format):
    hostile = "=<b>@you|\x1b[2J\u202e\n$(id)'"
    cases = model([hostile] * 2, hostile, prefix=hostile)
    text = show(stored(store, "r", cases, (target("a"), off(), off(), unjudged(reason=hostile))), format)

    assert not {"\x1b", "\u202e"} & set(text)
    if format is Format.TABLE:
        (command,) = (line for line in text.splitlines() if "Next:" in line)
        assert shlex.split(command)[4:] == ["--target", "a", "--run", "r"]
    if format is Format.MD:
        outside_code = "".join(text.split("`")[::2])
        assert "<b>" not in outside_code
        assert "@you" not in outside_code
    if format is Format.CSV:
        assert list(csv.DictReader(io.StringIO(text)))[1]["node"].startswith("'=")
