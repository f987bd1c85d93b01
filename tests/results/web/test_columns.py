"""The columns of the report's matrix: identical devices, float16 modes, and a narrow window."""

from playwright.sync_api import expect

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Outcome, Result
from opfarm_results.records.traits import Arithmetic, Traits
from opfarm_results.wording import wording
from opfarm_results.wording.sheets import sheets
from tests.results.samples import batch, case, measured, run, stored, target
from tests.support.pages import PHONE, cells, headings


def test_identical_devices_share_a_column_that_hides_no_failure(show, store):
    columns = (target("a", "numpy", worker="one"), 0, 0), (target("b", "numpy", worker="two"), 0, 99)
    page = show(stored(store, "r", [case("abs/float32/x"), case("exp/float32/x")], *columns))

    expect(headings(page)).to_have_text(["float32", "numpy one +1"])
    expect(page.locator(".matrix button")).to_have_text(["0 ok", "99 FAIL ≠"])
    page.get_by_label("Group identical devices").uncheck()
    expect(cells(page, "exp")).to_have_text(["0 ok", "99 FAIL"])


def test_by_device(show, sample):
    expect(show(sample, by_device=True).locator(".sheets h3")).to_have_text(["desk: cpu", "desk: lavapipe"])


def test_float16_modes_and_traits(show, store):
    native = target("b", "numpy,float16=native", float16="native")
    made = run("r", target("a", "numpy", float16="float32"), native)
    store.create_run(made, [[case("abs/float32/x"), case("abs/float16/x")]])
    cast = Result(case=1, outcome=Outcome.MEASURED, measurement=measured(0), computed_as="float32")
    for id in "ab":
        plain = batch({0: 0}, target=id)
        traits = Traits(float32=Arithmetic(mantissa_bits=23))
        store.add(plain.model_copy(update={"results": (*plain.results, cast), "traits": traits}))
    page = show(made)

    expect(headings(page)).to_have_text(["float32", "numpy"])
    page.get_by_role("button", name="float16 1 row").click()
    expect(headings(page)).to_have_text(["float16", "numpy (float32)", "numpy (native)"])
    expect(cells(page, "abs")).to_have_text(["0 ok", "0 ok ~float32"])
    expect(page.get_by_role("cell", name="23/?")).to_have_count(2)


def test_float16_modes_fold_as_in_the_other_reports(show, store):
    """All three modes agree in float32, and only two of them in int32."""
    modes = [target(mode, f"numpy,float16={mode}", float16=mode) for mode in ("float32", "mixed", "native")]
    cases = [case(f"abs/{dtype}/x") for dtype in ("float32", "float16", "int32")]
    made = stored(store, "r", cases, (modes[0], 1, 0, 0), (modes[1], 1, 0, 0), (modes[2], 1, 0, 3))
    page = show(made)

    shown = {table.dtype: columns for table, columns in sheets(Matrix.load(store, [made]))}
    assert [len(columns) for columns in shown.values()] == [1, 3, 3]
    for dtype, columns in shown.items():
        page.get_by_role("button", name=f"{dtype} 1 row").click()
        expect(headings(page)).to_have_text([dtype, *map(wording.label, columns)])
    page.get_by_label("Dimension").select_option("float16=native")
    page.get_by_role("button", name="float32 1 row").click()
    expect(headings(page)).to_have_text(["float32", "numpy float16=native"])


def test_a_group_shows_the_results_that_any_of_its_devices_has(show, store):
    cases = [case(f"op{n}/float32/x") for n in range(4)]
    one, two = (target(worker, "numpy", worker=worker) for worker in ("one", "two"))
    page = show(stored(store, "r", cases, (one, None, 2, "error", None), (two, 0, "unsupported", 3, None)))

    expect(page.locator(".matrix button")).to_have_text(["0 ok ≠", "2 ok ≠", "3 ok ≠", "-"])


def test_a_phone_has_the_failing_columns_in_view(show, store):
    columns = [(target(f"t{n}"), 99 if n > 4 else 0) for n in range(7)]
    made = stored(store, "r", [case("instanceNormalization/float32/x")], *columns)
    page = show(made, "#type=float32", window=PHONE)

    for place in range(2):
        expect(page.locator("td.bad").nth(place)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    expect(headings(show(made))).to_have_text(["float32", *(f"t{n}" for n in range(7))])
