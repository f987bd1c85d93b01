"""That the translation means what WebNN means, on tfjs's plainest backend."""

import re
from contextlib import closing

import numpy as np
import pytest

from opfarm_orchestrator.libraries.cache import SETTING, Cache
from opfarm_orchestrator.libraries.supply import supply
from opfarm_orchestrator.triage.typed_case import typed_case
from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.reference import expect
from opfarm_worker.backend import Setup, Unsupported
from opfarm_worker.backends.browser.tfjs import BACKEND
from opfarm_worker.protocol.inventory import Offer
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.translation.tfjs.graph import TRANSLATIONS
from opfarm_worker.translation.webnn import ARGUMENTS
from tests.support import browsers, needs
from tests.support.homes import LIBRARY_CACHE


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Runs these cases, or the standard ones that match. Gives for each `right`, `wrong` or what it lacks."""
    needs.program("npm", package="npm")
    folder = tmp_path_factory.mktemp("tfjs")
    library = folder / "library.zip"

    def run(text, pattern=None, cases=None):
        spec = Spec.parse(text)
        (device,) = (device for device in BACKEND.devices() if device.variant == spec.variant)
        supply([spec], [Offer(backend="tfjs", device=device)], Cache(folder), library.write_bytes)
        cases = cases or [case for case in built_in("standard").cases if re.search(pattern, case.id)]
        work = [(resolve(case), case.make_inputs()) for case in cases]
        with closing(BACKEND.open(Setup(device=device, version=spec.version, library=library))) as session:
            done = zip(cases, work, session.run_batch(work), strict=True)
            return {case.id: judged(answer, case, *given) for case, given, answer in done}

    with pytest.MonkeyPatch.context() as patch:
        settings = {"OPFARM_HOME": str(folder), SETTING: str(LIBRARY_CACHE)}
        for name, value in (browsers.chromium() | settings).items():
            patch.setenv(name, value)
        yield run


def judged(answer, case, graph, inputs):
    """Rounding is for a run to judge. A wrong translation is far off."""
    if isinstance(answer, Unsupported):
        return str(answer)
    if isinstance(answer, Exception):
        raise answer
    for output in expect(case, graph, inputs):
        actual, expected = answer.arrays[output.name], output.values
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return "wrong"
        slack = 1e-4 if expected.dtype.kind == "f" else 0
        close = np.isclose(actual, expected, slack, slack, equal_nan=True)
        if not np.all(close if output.unspecified is None else close | output.unspecified):
            return "wrong"
    return "right"


def test_only_quantization_has_no_translation():
    assert ARGUMENTS.keys() - TRANSLATIONS.keys() == {"quantizeLinear", "dequantizeLinear"}


def test_every_option_and_window_is_translated(answers):
    found = answers(
        "tfjs@4.22.0:cpu", r"(/float32|/int32|^logical.*)/(ordinary|options|window|integers-signs)"
    )
    right = {case for case, answer in found.items() if answer == "right"}
    assert {case.partition("/")[0] for case in right} >= TRANSLATIONS.keys()
    lacks = r"tfjs has (no (b?float16|float8_\w+|u?int8|uint32|u?int64)|nothing for (de)?quantizeLinear)"
    lacks += r"(, which the decomposition of \w+ needs)?"
    assert {case: found[case] for case in found.keys() - right if not re.fullmatch(lacks, found[case])} == {}


def test_what_the_oldest_version_lacks_is_unsupported_and_goes_to_no_other_backend(answers):
    found = answers("tfjs@3.0.0:wasm", r"^(cos|erf|scatterND)/float32/ordinary|^cos/float16/ordinary")
    assert found == {
        "cos/float32/ordinary": "right",
        "cos/float16/ordinary": "tfjs has no float16",
        "erf/float32/ordinary": "Kernel 'Erf' not registered for backend 'wasm'",
        "scatterND/float32/ordinary": "this version has no tf.tensorScatterUpdate",
    }


def test_a_rank_that_wasm_refuses_only_on_the_console_is_unsupported(answers):
    shapes = {"seven": "2x2x2x2x2x2x2", "six": "2x2x2x2x2x2"}
    cases = [typed_case("mul", [shape, "2"], file=rank)[0] for rank, shape in shapes.items()]

    seven, six = answers("tfjs@4.22.0:wasm", cases=cases).values()

    assert "Got status 4" in seven
    assert six == "right"


def test_the_web_platform_tests(opfarm, wpt_data):
    needs.program("npm", package="npm")
    opfarm.env |= browsers.chromium()
    opfarm("run", "--suite", wpt_data, "--backend", "tfjs:cpu", "--no-confirm")
    supported = [result for result in opfarm.report()["results"] if result["status"] != "unsupported"]
    assert len({result["operator"] for result in supported} & set(OPERATORS)) >= 80
    assert len(supported) >= 1243
    # The kernel of tf.abs writes into a Float32Array, whatever the type.
    assert [r["case"] for r in supported if r["status"] != "pass"] == ["abs/abs int32 4D tensor"]
