"""From many failures to their few causes, on faults whose smallest form is known."""

import io

import pytest

from opfarm_orchestrator.protocol import ReportRequest
from opfarm_orchestrator.triage.leaner import leaner
from opfarm_orchestrator.triage.tracing import trace
from opfarm_results.analysis.cause_words import claim
from opfarm_results.analysis.causes import folded, stored_showings, untraced
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store
from opfarm_results.store.bundle import import_bundle
from opfarm_suites import files
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Integers
from opfarm_suites.graph import Step

FLOATS = "in float32, float16 and bfloat16"


def tensor(*shape, dtype="float32", **fields):
    return Tensor(dtype=dtype, shape=shape, recipe=Integers(low=-9, high=9, seed=sum(shape)), **fields)


def step(output, operator, *inputs, named=None, **options):
    return Step(operator=operator, inputs=inputs, named=named or {}, options=options, outputs=(output,))


def graph(inputs, *steps, outputs=None, **fields):
    operator, dtype = steps[-1].operator, next(iter(inputs.values())).dtype
    outputs = outputs or steps[-1].outputs
    return Case(
        id="",
        operator=operator,
        row=operator,
        dtype=dtype,
        inputs=inputs,
        steps=steps,
        outputs=outputs,
        **fields,
    )


@pytest.fixture
def causes(bench, tmp_path):
    def causes(faults, *cases, backends=("lurking:a",)):
        for fault in faults:
            (bench.home.planted / fault).touch()
        suite = tmp_path / "s.json"
        suite.write_text(files.dump(case.but(id=str(number)) for number, case in enumerate(cases)))
        run = bench.wait(bench.launch_on(backends, suite))
        with bench.farm.matrix(ReportRequest(runs=(run,))) as matrix:
            showings = trace(bench.farm, matrix, 3600, print)
            assert not untraced(matrix, showings)
        for fault in faults:
            (bench.home.planted / fault).unlink()
        return folded(showings)

    return causes


def convolution(dtype, *, bias, **options):
    inputs = {"x": tensor(2, 9, 8, 4, dtype=dtype), "w": tensor(6, 2, 3, 2, dtype=dtype, constant=True)}
    inputs |= {"b": tensor(6, dtype=dtype)} if bias else {}
    named = {"bias": "b"} if bias else {}
    return inputs, step("c", "conv2d", "x", "w", named=named, groups=2, inputLayout="nhwc", **options)


def test_two_faults_of_one_operator_stay_apart_and_each_folds_across_types_and_graphs(causes):
    inputs, strided = convolution("float32", bias=True, strides=(2, 3), padding=(1, 1, 2, 2))
    found = causes(
        ["ignores_bias", "mirrors_padding"],
        graph(inputs, strided),
        graph(*convolution("float16", bias=True, strides=(1, 2))),
        graph(inputs, strided, step("n", "neg", "c"), step("y", "abs", "n"), outputs=("n", "y")),
        graph(*convolution("float32", bias=False, dilations=(2, 2), padding=(2, 0, 1, 3), strides=(2, 2))),
    )

    assert [(claim(cause.signature), cause.cases) for cause in found] == [
        (f"conv2d with bias and strides is wrong {FLOATS}", 3),
        (f"conv2d with dilations and padding is wrong {FLOATS}", 1),
    ]
    assert [cause.unit[0].size for cause in found] == [1, 1]


def test_a_fusion_keeps_only_its_steps_and_another_target_shares_the_cause(causes):
    steps = (
        step("a", "abs", "x"),
        step("s", "add", "a", "z"),
        step("r", "relu", "s"),
        step("y", "mul", "r", "a"),
    )
    case = graph({"x": tensor(3, 5), "z": tensor(5, constant=True)}, *steps, outputs=("a", "y"))

    (cause,) = causes(["fuses_relu"], case, backends=("lurking:a", "lurking:b"))

    assert (cause.signature.operators, cause.signature.needs) == (("add", "relu"), ())
    assert (cause.columns, cause.unit[0].size) == ([0, 1], 1)


def test_near_twins_shrink_together(causes):
    twins = [
        graph({name: tensor(4, 6)}, step("y", "linear", name, alpha=alpha, beta=5.0), sequence="twins")
        for name, alpha in (("x", 2.0), ("t", 3.0))
    ]

    (cause,) = causes(["caches_alpha"], *twins)

    assert f"after earlier calls is wrong {FLOATS}" in claim(cause.signature)
    assert [(case.size, "beta" in case.steps[0].options) for case in cause.unit] == [(1, False), (1, False)]


def test_one_message_is_one_cause_and_it_travels_with_the_run(causes, bench, tmp_path):
    (cause,) = causes(
        ["refuses_floor"],
        graph({"x": tensor(1)}, step("y", "floor", "x")),
        graph({"x": tensor(2, 3, dtype="float16")}, step("n", "neg", "x"), step("y", "floor", "n")),
    )
    assert (cause.cases, cause.signature.gist) == (2, "raised RuntimeError: no kernel for _ of shape _")

    (elsewhere := tmp_path / "elsewhere").mkdir()
    store = Store(elsewhere)
    runs = import_bundle(store, io.BytesIO(bench.report(bench.farm.find(None).id, "zip")))
    assert folded(stored_showings(Matrix.load(store, runs))) == [cause]
    store.close()


def test_a_message_that_many_graphs_share_is_traced_before_a_plainer_case(causes, bench):
    floors = (
        graph({"x": tensor(3)}, step("f", "floor", "x"), step("y", last, "f")) for last in ("neg", "abs")
    )
    plain = graph({"x": tensor(2), "z": tensor(1)}, step("y", "sub", "x", "z"))

    causes(["refuses_floor", "swaps_sub"], plain, *floors)

    with bench.farm.matrix(ReportRequest(runs=(bench.farm.find(None).id,))) as matrix:
        assert [each.signature.operators for each in stored_showings(matrix)] == [("floor",), ("sub",)]


def test_an_option_can_go_together_with_the_output_that_it_asks_for():
    inputs = {"x": tensor(1, 1, 1), "w": tensor(1, 3, 1), "r": tensor(1, 3, 1)}
    gru = step("h", "gru", *inputs, steps=1, hiddenSize=1, returnSequence=True)
    case = graph(inputs, gru.model_copy(update={"outputs": ("h", "all")}))

    (plain,) = (each for (each,) in leaner((case,)) if "returnSequence" not in each.steps[0].options)

    assert plain.outputs == plain.steps[0].outputs == ("h",)


def test_an_error_that_needs_any_neighbour_is_one_cause(causes):
    pairs = (graph({"x": tensor(1)}, step("c", "ceil", "x"), step("y", last, "c")) for last in ("neg", "abs"))

    (cause,) = causes(["rewrites_ceil"], *pairs)

    assert (cause.cases, len(cause.showings)) == (2, 1)
