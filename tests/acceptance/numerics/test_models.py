"""How the cases of a model are judged: sound runtimes pass, small faults fail, and doubt is no pass."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.records.records import Finding, Status
from opfarm_suites.cases.parts import Cutter, native_graph
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.models.building import build
from opfarm_suites.models.loading import Loaded, load_model
from opfarm_suites.models.reading import read_model
from opfarm_suites.tensor import DType
from opfarm_worker import registry
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.judging import open_session, run, verdict_on


def normal(*shape, seed=0, scale=1.0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * scale).astype(np.float32)


class Bench:
    def __init__(self, folder):
        self.shelf = Shelf(folder)
        self.runtime = open_session(registry.load("onnxruntime"), "cpu")

    def read(self, body, feeds, weights=None, outputs="y", **options):
        """`body` is in ONNX's text form. The whole comes first."""
        header = '<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1, "ai.onnx.ml": 1, "made.up": 1]>'
        model = onnx.parser.parse_model(f"{header} g ({', '.join(feeds)}) => ({outputs}) {{ {body} }}")
        return read_model("m", Loaded(model, weights or {}), feeds, self.shelf, **options)

    def verdict(self, case, change=lambda x: x):
        prepared = Prepared(case, self.shelf, onnx=True)
        outputs = self.runtime.run(prepared.graph, prepared.inputs)
        arrays = {name: change(x) for name, x in outputs.arrays.items()}
        return verdict_on(case, prepared, arrays, outputs.computed_as)

    def statuses(self, cases, change=lambda x: x):
        return [self.verdict(case, change).status.value for case in cases]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("shelf"))


def blocks(count):
    lines = (
        f"m{n} = MatMul(x{n}, w{n})  g{n} = Gelu(m{n})  a{n} = Add(g{n}, x{n})  "
        f"x{n + 1} = LayerNormalization(a{n}, gain)"
        for n in range(count)
    )
    weights = {f"w{n}": normal(64, 64, seed=n, scale=1 / 8) for n in range(count)}
    return "\n".join(lines), {"x0": normal(8, 64)}, weights | {"gain": np.ones(64, np.float32)}, f"x{count}"


def quantised(count):
    lines = (
        f"q{n}, s{n}, z{n} = DynamicQuantizeLinear(x{n})  i{n} = MatMulInteger(q{n}, w{n}, z{n})  "
        f"f{n} = Cast<to=1>(i{n})  r{n} = Mul(f{n}, s{n})  x{n + 1} = LayerNormalization(r{n}, gain)"
        for n in range(count)
    )
    weights = {f"w{n}": normal(128, 128, seed=n, scale=16).astype(np.int8) for n in range(count)}
    return (
        "\n".join(lines),
        {"x0": normal(64, 128)},
        weights | {"gain": np.ones(128, np.float32)},
        f"x{count}",
    )


MODELS = {
    "deep": blocks(12),
    "unmapped": (
        'c = Conv(x, w)  s = Selu(c)  y = Einsum<equation="ncdhw->ncw">(s)',
        {"x": normal(1, 8, 6, 6, 6)},
        {"w": normal(4, 8, 3, 3, 3, scale=0.1)},
    ),
    "a mask of the lowest float": (
        "f = Cast<to=1>(mask)  i = Sub(one, f)  m = Mul(i, lowest)  a = Add(x, m)  y = Softmax(a)",
        {"x": normal(4, 8), "mask": np.int64([1, 1, 1, 1, 1, 1, 0, 0])},
        {"one": np.array(1, np.float32), "lowest": np.array(np.finfo(np.float32).min)},
    ),
    "a shape that depends on data": (
        "e = Exp(x)  big = Greater(e, two)  kept = Compress(e, big) "
        "n = Shape(kept)  r = Reshape(kept, n)  y = Sqrt(r)",
        {"x": normal(200)},
        {"two": np.array(2, np.float32)},
    ),
    "sequences": (
        "e = SequenceEmpty()  s = SequenceInsert(e, x)  t = SequenceInsert(s, x) "
        "c = ConcatFromSequence<axis=0>(t)  y = Exp(c)",
        {"x": normal(3, 4)},
    ),
    "control flow": (
        "y = Loop(n, go, x) <body = b (int64 i, bool c, float[4,16] h) => (bool d, float[4,16] k) "
        "{ d = Identity(c)  m = MatMul(h, w)  k = Softsign(m) }>",
        {"x": normal(4, 16)},
        {"w": normal(16, 16, scale=0.25), "n": np.array(5), "go": np.array(True)},
    ),
    "a long loop that rounds one way": (
        "y = Loop(n, go, x) <body = b (int64 i, bool c, float[3] h) => (bool d, float[3] k) "
        "{ d = Identity(c)  k = Add(h, w) }>",
        {"x": np.float32([1, 2, 3])},
        {"w": np.float32([0.1, 0.3, 0.7]), "n": np.array(400), "go": np.array(True)},
    ),
    "a spectrum of a signal without its last axis": (
        "y = STFT(x, step, window)",
        {"x": normal(2, 200)},
        {"step": np.array(5), "window": np.hanning(20).astype(np.float32)},
    ),
    "doubles": ("e = Exp(x)  y = Mul(e, x)", {"x": normal(40).astype(np.float64)}),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_sound_runtime_passes_every_case_and_an_error_of_a_thousandth_fails_the_whole(bench, model):
    cases = bench.read(*model)
    assert bench.statuses(cases) == ["pass"] * len(cases)
    assert bench.statuses(cases[:1], lambda x: x * np.float32(1.001)) == ["fail"]


@pytest.mark.parametrize("backend", ["numpy", "wasmtime"])
def test_a_model_that_maps_passes_on_opfarms_own_backends(bench, backend):
    session = open_session(registry.load(backend), "simd" if backend == "wasmtime" else "", float16="float32")
    for case in bench.read(*blocks(3)):
        assert run(session, case, Prepared(case, bench.shelf)).status is Status.PASS, case.id


def test_a_numbered_name_is_not_taken_for_a_tensor_between_a_nodes_steps(bench):
    body = '"y#0" = Neg(x)  y = Sum(x, x, x)  z = Mul(y, "y#0")'
    whole, *_ = bench.read(body, {"x": normal(4)}, outputs="z")
    session = open_session(registry.load("numpy"), float16="float32")
    assert run(session, whole, Prepared(whole, bench.shelf)).status is Status.PASS


def test_nodes_on_shapes_get_no_case_and_the_others_come_in_the_graphs_order(bench):
    cases = bench.read("n = Shape(x)  e = Exp(x)  idle = Neg(x)  y = Reshape(e, n)", {"x": normal(2, 3)})
    assert [case.id for case in cases] == ["m/whole", "m/Exp/1", "m/Reshape/3"]
    assert [case.place.node for case in cases] == [None, "e", "y"]
    assert cases[1].place.call == "Exp(float32[2,3]) -> float32[2,3]"


def test_a_part_keeps_its_inner_results_to_itself_and_reads_the_references_own(bench):
    whole, *nodes = bench.read(*blocks(2))
    part = Cutter.of(whole).part(whole.model.nodes[4:7], ["a1"])
    assert part.outputs == ("a1",)
    assert part.inputs["x1"] == nodes[3].model.results["x1"]
    assert bench.statuses([part]) == ["pass"]


def test_a_quantised_model_passes_and_garbage_does_not(bench):
    whole, *nodes = bench.read(*quantised(6))
    assert set(bench.statuses([whole, *nodes])) == {"pass"}
    for garbage in (lambda x: x * 2, np.zeros_like, lambda x: x[::-1]):
        assert bench.statuses([whole], garbage) == ["fail"]


def test_only_a_near_tie_may_be_quantised_either_way(bench):
    x = np.float32([0, 255, 100.5, 7.2, *range(10, 60)])
    _, node = bench.read("y, s, z = DynamicQuantizeLinear(x)", {"x": x})

    def one_more_at(index):
        return lambda y: y + (np.arange(y.size) == index).astype(y.dtype) if y.ndim else y

    assert [bench.verdict(node, one_more_at(index)).status for index in (2, 3)] == [Status.PASS, Status.FAIL]


def test_an_activations_faint_tail_is_no_culprit_unless_the_tail_is_all_there_is(bench):
    def without_tail(y):
        return np.where(y < 1e-7, 0, y)

    _, mixed = bench.read("y = Sigmoid(x)", {"x": np.float32([-18, 0, 3])})
    _, faint = bench.read("y = Sigmoid(x)", {"x": np.float32([-18, -17, -14])})
    assert bench.statuses([mixed, faint], without_tail) == ["pass", "fail"]
    assert bench.statuses([mixed], lambda y: y * np.float32(1.00002)) == ["fail"]


def test_scores_that_are_all_low_pass_on_a_runtime_that_is_accurate_only_near_1(bench):
    _, node = bench.read("y = Sigmoid(x)", {"x": normal(500, scale=0.2) - 6})
    assert bench.statuses([node]) == ["pass"]
    assert bench.statuses([node], lambda y: y * np.float32(1.002)) == ["fail"]


def test_a_mask_does_not_hide_an_error_in_its_row(bench):
    mask = np.float32([0] * 7 + [-1e9])
    whole, *_ = bench.read(
        "m = MatMul(x, w)  y = Add(m, mask)", {"x": normal(4, 8)}, {"w": normal(8, 8), "mask": mask}
    )
    assert bench.statuses([whole]) == ["pass"]
    assert bench.statuses([whole], lambda y: y * np.float32([1.01] + [1] * 7)) == ["fail"]


def test_a_weight_that_is_taken_in_parts_is_judged_in_all_of_them(bench):
    whole, node = bench.read("y = MatMul(x, w)", {"x": normal(2, 64)}, {"w": normal(64, 70_000)})
    assert bench.statuses([whole, node]) == ["pass", "pass"]
    last_is_high = np.where(np.arange(70_000) == 69_999, np.float32(1.001), np.float32(1))
    assert bench.statuses([node], lambda y: y * last_is_high) == ["fail"]


def test_the_weights_of_branches_lie_on_the_shelf_and_not_in_the_case(bench, tmp_path):
    x, first, second = (normal(4000, seed=seed) for seed in range(3))
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> g (bool c, float[4000] x) => (float[4000] y) { y = If(c) <'
        "then_branch = a () => (float[4000] p) { p = Add(x, w) }, "
        "else_branch = b () => (float[4000] q) { q = Sub(x, w) }> }"
    )
    then, otherwise = (attribute.g for attribute in model.graph.node[0].attribute)
    then.initializer.append(numpy_helper.from_array(first, "w"))
    otherwise.node.insert(0, helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(second)))
    onnx.save(model, tmp_path / "m.onnx")

    for taken, right in ((True, x + first), (False, x - second)):
        cases = read_model("m", load_model(tmp_path / "m.onnx"), {"c": np.array(taken), "x": x}, bench.shelf)
        assert np.array_equal(cases[0].model.results["y"].make(bench.shelf), right)
        assert len(cases[0].model_dump_json()) < 4000
        assert bench.statuses(cases) == ["pass", "pass"]


def test_a_random_node_costs_itself_and_the_whole_but_not_the_nodes_after_it(bench):
    cases = bench.read("r = RandomNormalLike(x)  a = Add(x, r)  y = Exp(a)", {"x": normal(50)})
    assert bench.statuses(cases) == ["inconclusive", "inconclusive", "pass", "pass"]
    assert "the node 'r'" in bench.verdict(cases[0]).reason
    assert bench.statuses(cases[:1], lambda y: y[:7]) == ["inconclusive"]


@pytest.mark.parametrize("profile", BUILT_IN.values(), ids=BUILT_IN)
def test_no_profile_holds_a_random_node_to_its_stand_in(bench, profile):
    for case in bench.read("y = RandomNormalLike(x)", {"x": normal(50)}):
        prepared = Prepared(case, bench.shelf, onnx=True)
        verdict = verdict_on(case, prepared, {"y": normal(50, seed=1)}, profile=profile)
        assert verdict.status is Status.INCONCLUSIVE


def test_an_output_that_a_random_node_does_not_reach_is_still_judged(bench):
    whole, *_ = bench.read("r = RandomNormalLike(x)  y = Exp(x)", {"x": normal(50)}, outputs="r, y")
    assert bench.statuses([whole], np.negative) == ["fail"]


def test_a_whole_with_an_output_that_is_not_measured_can_fail_but_not_pass(bench):
    body = "y = Exp(x)  z = ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>(y)"
    whole, *_ = bench.read(body, {"x": normal(3, 2)}, outputs="y, z")
    assert bench.statuses([whole]) == ["inconclusive"]
    assert "the node 'z'" in bench.verdict(whole).reason
    for wrong in (np.negative, np.transpose):
        assert bench.statuses([whole], wrong) == ["fail"]


def test_after_a_node_that_nothing_can_run_there_is_nothing_to_measure(bench):
    cases = bench.read("e = Exp(x)  u = made.up.Thing(e)  y = Neg(u)", {"x": normal(5)})
    assert [case.outputs for case in cases] == [(), ("e",), (), ()]
    assert "since the node 'u' could not be run" in cases[3].model.nodes[0].unjudged


def test_inputs_that_a_node_cannot_take_are_bad_input(bench):
    with pytest.raises(BadInput, match=r"the node 'y' \(Gather\) cannot run on these inputs"):
        bench.read("y = Gather(w, x)", {"x": np.int64([9])}, {"w": normal(4, 2)})


def test_a_test_folders_outputs_stand_in_for_the_reference(bench):
    x = normal(20)
    for factor, status in ((1.0005, "pass"), (1.01, "fail")):
        whole, _ = bench.read("y = Exp(x)", {"x": x}, expected={"y": np.exp(x) * np.float32(factor)})
        assert bench.statuses([whole]) == [status]


def test_a_case_cannot_make_a_worker_read_its_files(bench):
    whole, _ = bench.read("y = Exp(x)", {"x": normal(2)})
    secret = numpy_helper.from_array(np.zeros(4, np.uint8))
    secret.data_location = TensorProto.EXTERNAL
    node = helper.make_node("Constant", [], ["y"], value=secret)
    graph = native_graph(whole)
    graph = graph.model_copy(
        update={"onnx": graph.onnx.model_copy(update={"nodes": (node.SerializeToString(),)})}
    )
    with pytest.raises(BadInput, match="names a file"):
        build(graph, whole.make_inputs())


def in_float16(bench, *model):
    cases = bench.read(*model, precision=DType.FLOAT16)
    return {case.place.node: bench.verdict(case) for case in cases}


def test_a_well_scaled_model_is_safe_in_float16(bench):
    assert {verdict.status for verdict in in_float16(bench, *blocks(4)).values()} == {Status.PASS}


def test_in_float16_only_the_first_node_to_overflow_is_blamed(bench):
    found = in_float16(bench, "s = Mul(x, x)  m = ReduceMean(s)  y = Sqrt(m)", {"x": normal(64, scale=200)})
    assert found["s"].findings == (Finding.OUT_OF_RANGE,)
    assert [found[node].status.value for node in ("s", "m", "y")] == ["fail", "inconclusive", "pass"]


def test_in_float16_a_node_that_cancels_loses_its_accuracy(bench):
    found = in_float16(bench, "y = Sub(x, w)", {"x": 1000 + normal(64)}, {"w": np.array(1000, np.float32)})
    assert (found["y"].status, found["y"].findings[0]) == (Status.FAIL, Finding.INACCURATE)


def test_in_float16_the_class_beside_the_right_one_is_not_safe(bench):
    def statuses(best):
        x = np.float32([*[0] * 500, 1, best])
        return [
            each.status.value for each in in_float16(bench, "e = Abs(x)  y = ArgMax(e)", {"x": x}).values()
        ]

    assert statuses(2) == ["pass", "pass", "pass"]
    assert statuses(1.0001) == ["fail", "pass", "fail"]


def test_what_onnx_allows_only_in_float32_stays_so_between_casts(bench):
    body = 'r = Resize<mode="nearest">(x, , scales)  q, y, z = DynamicQuantizeLinear(r)'
    found = in_float16(bench, body, {"x": normal(1, 1, 4, 4)}, {"scales": np.float32([1, 1, 2, 2])})
    assert {verdict.status for verdict in found.values()} == {Status.PASS}
    assert list(found) == [None, "r", "q (cast of r)", "q", "q (cast of y)"]
