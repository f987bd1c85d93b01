"""Models in the report as one file, in a real browser."""

import re

from playwright.sync_api import expect

from opfarm_results.judging.profile import load_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.web import models
from opfarm_results.web.summary import summary
from tests.results.model_samples import BAD_SQRT, PASSING, UNKNOWN, WEIGHT, model, narrow, off, unjudged
from tests.results.samples import case, stored, target, wrong
from tests.support.pages import HOSTILE, cells, rows


def marks(page, selector):
    """Where the first plot has those marks."""
    path = page.locator(".along").first.locator(selector).get_attribute("d")
    return [tuple(map(float, spot)) for spot in re.findall(r"M([\d.]+),([\d.]+)", path)]


def test_culprits_stand_above_the_line_and_a_click_opens_one(show, store):
    page = show(stored(store, "r", model(), (target("a"), *PASSING), (target("b"), *BAD_SQRT)))

    expect(page.locator(".verdicts .status")).to_have_text(["FAIL", "pass"])
    expect(page.locator(".along")).to_have_count(2)
    expect(page.locator(".matrix, .scores, .legend")).to_have_count(0)
    limit = float(page.locator("line.limit").first.get_attribute("y1"))
    (first, second), (before, between) = marks(page, ".culprits"), marks(page, ".good")
    assert before[0] < first[0] < between[0] < second[0]
    assert first[1] < limit < before[1]

    page.locator(".along").first.click(position={"x": second[0], "y": second[1]})
    page.reload()
    panel = page.get_by_role("dialog")
    expect(panel.get_by_role("heading")).to_have_text("/layer/3")
    for words in (
        "Sqrt(float32[2,3])",
        "1,000\N{MULTIPLICATION SIGN} the allowed",
        "got 1.002",
        "shrink m.onnx/Sqrt/3",
    ):
        expect(panel).to_contain_text(words)


def test_the_keyboard_reaches_any_node_and_comes_back(show, store):
    page = show(stored(store, "r", model(), (target("a"), off(), 0, off(), unjudged(), 0)))
    plot, panel = page.locator(".along"), page.get_by_role("dialog")
    expect(plot).to_be_visible()

    for key in ("Tab", "Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(panel).to_contain_text(UNKNOWN)
    page.keyboard.press("Escape")
    expect(plot).to_be_focused()
    expect(page).not_to_have_url(re.compile("case="))
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(panel).to_contain_text("y: max error 4.78, cosine 0.610000")


def test_narrowed_nodes_are_marked_though_they_pass_alone(show, store):
    cases = model()
    run = stored(store, "r", cases, (target("a"), off(), 0, 0, 0, 0))
    narrow(store, run, "a", cases[2:4])
    page = show(run)

    assert marks(page, ".culprits") == marks(page, ".good")[1:3]
    page.get_by_role("button", name="/layer/2").click()
    expect(page.get_by_role("dialog")).to_contain_text("It does not fail alone")


def test_the_matrix_beside_a_model_has_only_operators(show, store):
    page = show(stored(store, "r", [*model(), case("cos/float32/x")], (target("a"), *BAD_SQRT, 99)))

    expect(rows(page)).to_have_text(["cos"])
    page.get_by_role("button", name="cos is inaccurate").click()
    expect(page.get_by_role("dialog")).to_contain_text("--case cos/float32/x")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="/layer/1").click()
    expect(page.get_by_role("dialog")).to_contain_text("got 1.002")
    expect(cells(page, "cos")).to_have_text(["99 FAIL"])


def test_a_hostile_name_stays_text(show, store):
    cases = model([HOSTILE], HOSTILE, prefix=f"{HOSTILE}\u202e")
    page = show(stored(store, "r", cases, (target("a"), off(), ("crash", HOSTILE))))

    page.locator(".along").hover()
    page.get_by_role("button", name=HOSTILE).click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(rf"{HOSTILE}\u202e0")
    expect(page.locator("dialog pre")).to_have_text(HOSTILE)
    expect(page.locator("img")).to_have_count(0)


def test_five_thousand_nodes_are_all_drawn(show, store):
    results = [99 if n % 2 else 5 for n in range(5000)]
    page = show(stored(store, "r", model(["Add"] * 5000), (target("a"), off(), *results)))

    assert [len(marks(page, kind)) for kind in (".good", ".culprits")] == [2500, 2500]
    page.locator(".along").press("End")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("shrink m.onnx/Add/4999")


def test_a_failing_node_has_its_values_however_many_others_there_are(show, store, monkeypatch):
    monkeypatch.setattr(models, "DETAILS_KEPT", 0)
    page = show(stored(store, "r", model(["Add"] * 5), (target("a"), off(), *[99] * 5)))

    page.get_by_role("button", name="/layer/4").click()
    expect(page.get_by_role("dialog")).to_contain_text("it got 2, which should be 1")


def test_a_share_follows_the_profile_and_never_contradicts_the_status(store, tmp_path):
    run = stored(store, "r", model(), (target("a"), 0, 5, 40, wrong(nans=1), "unsupported"))
    (tmp_path / "flat.toml").write_text("format = 1\n[[rule]]\nulp = 50\n")

    def shares(profile):
        found = summary(Matrix.load(store, [run], profile=load_profile(profile)))
        return found.models.shown[0].verdicts[0].shares[:4]

    assert shares("default") == [0.5, 4, float("inf"), None]
    assert shares(str(tmp_path / "flat.toml")) == [0.1, 0.8, float("inf"), None]


def test_the_page_holds_no_weight(store):
    run = stored(store, "r", model(), (target("a"), *BAD_SQRT))

    assert str(WEIGHT) not in summary(Matrix.load(store, [run])).model_dump_json()
