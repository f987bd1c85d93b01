"""A repro page judges as opfarm does. Another device is a real library, with a planted answer."""

from dataclasses import replace

import numpy as np
import pytest

from opfarm_orchestrator.triage.repro.page import probe_page, repro_page
from opfarm_suites.tensor import DType
from opfarm_worker.packing import packed
from tests.orchestrator.triage.answers import ANSWERS, RIGHT, ROOTS, but, key_of
from tests.orchestrator.triage.pages import returning, roots_page
from tests.support.pages import HOSTILE
from tests.support.verdicts import ALL_CLEAR, HAS_IT, UNSURE, rows, verdict
from tests.worker.lowering.checked import case_of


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
    assert page.locator("#reason").inner_text() == "Wrong at 1 of 4 elements of y0."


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

    assert (
        page.locator(".verdict").all_inner_texts()
        == ["Every element is close enough (profile: default)."] * 12
    )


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
