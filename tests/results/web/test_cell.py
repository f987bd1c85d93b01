"""The panel that a cell opens."""

import re

from playwright.sync_api import expect

from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.records.measurement import Deviation, Tally
from opfarm_suites.cases.case import Tensor
from opfarm_suites.cases.recipes import Ramp
from tests.results.samples import (
    case,
    element,
    measured,
    stored,
    target,
)
from tests.support.pages import cells


def test_a_cell_opens_onto_its_evidence(show, sample):
    page = show(sample)
    cells(page, "cos").last.click()
    page.get_by_role("button", name="huge", exact=True).click()
    page.reload()

    panel = page.get_by_role("dialog")
    expect(panel.locator(".element tr")).to_have_text(
        [
            re.compile("input222031360"),
            "expected0.50x3f0000000 01111110 " + "0" * 23,
            "actual10x3f8000000 01111111 " + "0" * 23,
        ]
    )
    expect(panel.locator("mark")).to_have_count(1)
    expect(panel).to_contain_text("10 ULP at the worst element, by the default allowance")
    expect(panel).to_contain_text("flaky, failing 2 of 5 tries")
    expect(panel).to_contain_text("opfarm run --suite quick --case cos/float32/huge --backend wgpu:vulkan")
    expect(panel.locator(".histogram tr")).to_have_text(["07", "4\N{EN DASH}793"])
    marks = panel.get_by_role("img", name="by input magnitude").locator("path")
    assert [path.get_attribute("d").count("M") for path in marks.all()] == [1, 2]
    panel.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="pow 5 crashes").click()
    expect(panel.locator("pre")).to_have_text("killed by SIGSEGV\nlast words")


def test_a_sweep_is_plotted_by_size_and_of_its_passes_only_the_worst_has_values(show, store):
    cases = [case(f"sum/float32/n{n}", sweep="sum") for n in range(6)]
    page = show(
        stored(store, "r", cases, (target("a"), 1, 2, 13, 14, 15, 0)), "#type=float32&row=sum&target=a"
    )

    assert page.get_by_role("img", name="by size").locator("path").get_attribute("d").count("M") == 6
    expect(page.locator(".cases .faint")).to_have_text(["n0", "n5"])
    page.get_by_role("button", name="n0", exact=True).click()
    expect(page.locator(".evidence")).to_contain_text("for the worst passes")


def test_a_finding_opens_its_case_however_long_the_id(show, store):
    long = case(f"abs/float32/{'x' * 300}")
    page = show(stored(store, "r", [long], (target("a"), 99)))

    page.get_by_role("button", name="abs is inaccurate").click()
    expect(page.locator(".evidence h3 code")).to_have_text(long.id)


def test_every_failure_opens_onto_its_input_its_values_and_a_command(show, store):
    wrong = [measured(20 + n, element(n, 1, 2 + n, 20 + n)) for n in range(6)]
    whole_tensor = measured(99, element(expected=7, actual=8, ulp=99).model_copy(update={"inputs": ()}))
    results = [*wrong, whole_tensor, ("crash", "killed by SIGSEGV"), ("timeout", "no answer in 60 s"), 0]
    ramp = {"x": Tensor(dtype="float32", shape=(2, 5), recipe=Ramp(start=3))}
    cases = [case(f"abs/float32/n{n}").but(inputs=ramp) for n in range(len(results))]
    page = show(stored(store, "r", cases, (target("a"), *results)), "#type=float32&row=abs&target=a")
    evidence = page.locator(".evidence")

    def opened(n):
        page.get_by_role("button", name=f"n{n}", exact=True).click()
        expect(evidence.locator(".command code")).to_have_text(
            f"opfarm run --suite quick --case abs/float32/n{n} --backend a"
        )
        expect(evidence).to_contain_text("abs(float32[2,5])")
        return evidence.locator(".element td:first-of-type, .inputs dd, pre")

    expect(page.locator(".cases button")).to_have_text([f"n{n}" for n in (7, 8, 6, 5, 4, 3, 2, 1, 0, 9)])
    for n in range(6):
        expect(opened(n)).to_have_text([str(n), "1", str(2 + n)])
    given = "3, 4, 5, 6, 7, 8, 9, 10, and 2 more"
    expect(opened(6)).to_have_text([given, "7", "8"])
    expect(opened(7)).to_have_text(["killed by SIGSEGV", given])
    expect(opened(8)).to_have_text(["no answer in 60 s", given])


def test_it_opens_on_the_case_that_the_cell_shows(show, store):
    cases = [case(f"{row}/float32/{n}", ordinary=n < 2) for row in ("abs", "cos", "exp") for n in range(3)]
    page = show(stored(store, "r", cases, (target("a"), 1, 3, 9, 2, 4, "crash", 40, 20, 999)))

    for row, mark, shown in (("abs", "3 ok", 1), ("cos", "4 ok !1", 1), ("exp", "40 FAIL !1", 0)):
        expect(cells(page, row)).to_have_text(mark)
        cells(page, row).click()
        expect(page.locator(".evidence h3 code")).to_have_text(f"{row}/float32/{shown}")
        page.get_by_role("button", name="Close").click()


def test_it_stays_while_text_is_selected_and_closes_on_a_click_outside(show, sample):
    page = show(sample, "#type=float32&row=cos&target=gpu")
    name = page.locator(".evidence h3 code").bounding_box()

    page.mouse.move(name["x"] + name["width"] - 1, name["y"] + 5)
    page.mouse.down()
    page.mouse.move(50, name["y"] + 5, steps=3)
    page.mouse.up()
    assert page.get_by_role("dialog").is_visible()
    page.mouse.click(50, 50)
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_signed_zero_is_marked_in_its_cell_its_case_and_its_element(show, store):
    tally = Tally(count=2, worst=element(expected=0.0, actual=-0.0, ulp=0))
    cases = [case(f"max/float32/{name}") for name in ("usual", "zeros")]
    columns = (target("a"), 1, measured(0, deviations={Deviation.SIGNED_ZERO: tally})), (target("b"), 1, 0)
    made = stored(store, "r", cases, *columns)
    page = show(made)

    expect(cells(page, "max")).to_have_text(["1 ok ±0", "1 ok"])
    expect(page.locator(".legend")).to_contain_text("a zero has the wrong sign")
    cells(page, "max").first.click()
    page.locator(".cases tr", has_text="signed-zero").get_by_role("button").click()
    expect(page.locator(".element td:first-of-type")).to_have_text(["0.5", "0", "-0"])

    page = show(made, "#type=float32&row=max&target=a&case=max/float32/zeros", profile=BUILT_IN["exact"])
    expect(page.get_by_text("The element that fails")).to_contain_text("a zero of the wrong sign")
