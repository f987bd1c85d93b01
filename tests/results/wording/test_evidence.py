from dataclasses import replace

import pytest

from opfarm_results.judging.profile import BUILT_IN, parse_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.measurement import Deviation, Tally
from opfarm_results.records.records import PROBE_SUITE, TYPED_SUITE, Finding
from opfarm_results.reports import render
from opfarm_results.wording.commands import reproduce
from tests.results.samples import case, element, measured, stored, target

RUN = "opfarm run --suite quick --case cos/float32/x --backend wgpu --kernel"
SHRINK = "opfarm shrink cos/float32/x --target t --run r"


def failure(store, **fields):
    column = target("t", "wgpu", kernel="cos=k.wgsl"), 99
    return Matrix.load(store, [stored(store, "r", [case("cos/float32/x")], column, **fields)]).entry(0, 0)


@pytest.mark.parametrize(
    ("fields", "command"),
    [
        ({"kernels": {"cos=k.wgsl": "cos=src/k.wgsl"}}, f"{RUN} cos=src/k.wgsl"),
        ({"profile": "exact", "case_timeout": 0.5}, f"{RUN} cos=k.wgsl --profile exact --timeout 0.5s"),
        ({"folder": "/my work"}, f"cd '/my work' && {RUN} cos=k.wgsl"),
        ({"suites": (TYPED_SUITE,)}, SHRINK),
        ({"suites": (PROBE_SUITE,)}, ""),
    ],
)
def test_the_command_has_all_that_the_result_took(store, fields, command):
    assert reproduce(failure(store, **fields)) == command


def test_the_command_judges_as_the_report_does(store):
    assert reproduce(failure(store), BUILT_IN["wgsl"]).endswith("--profile wgsl")


def test_a_failure_that_passes_alone_is_not_run_alone(store):
    assert reproduce(replace(failure(store), findings=(Finding.ORDER_DEPENDENT,))) == SHRINK


@pytest.mark.parametrize(
    ("format", "words"),
    [
        ("table", "cos gives a zero the wrong sign"),
        ("junit", 'message="signed-zero: input 2: expected 0, got -0."'),
        ("json", '"failure":{"output":"y","index":[0],"inputs":[2.0]'),
    ],
)
def test_a_failure_is_not_put_down_to_a_finding_that_the_profile_tolerates(store, format, words):
    deviations = {
        Deviation.FLUSHED: Tally(count=1, worst=element(1, 1e-40, 0.0, ulp=71362)),
        Deviation.SIGNED_ZERO: Tally(count=1, worst=element(2, 0.0, -0.0, ulp=0)),
    }
    run = stored(store, "r", [case("cos/float32/x")], (target("t"), measured(0, deviations=deviations)))
    matrix = Matrix.load(store, [run], profile=parse_profile("lab.toml", 'signed_zero = "fail"'))

    assert words in render(matrix, format).decode()
