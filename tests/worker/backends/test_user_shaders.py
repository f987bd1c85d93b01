"""A whole shader gets the same treatment on wgpu and in Chromium."""

from contextlib import ExitStack, closing

import numpy as np
import pytest

from opfarm_suites.errors import OpfarmError
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker import registry
from opfarm_worker.backend import Kernel, KernelFault, Setup, Unavailable, Unsupported
from opfarm_worker.protocol.kernel_rules import call_of
from opfarm_worker.protocol.shader import FILLS, Shader
from tests.support import browsers, needs

COPY = """@group(0) @binding(0) var<storage> x: array<DTYPE>;
@binding(1) @group(0) /* the output;
  a comment of two lines */ var<storage, read_write> y: array<DTYPE>;
@group(0) @binding(2) var<uniform> size: u32;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    BODY
}"""
RIGHT = "if i < size { y[i] = x[i]; }"


def shader_of(operator, code, **keys):
    definition = OPERATORS[operator]
    names = {name: getattr(definition, name) for name in ("operands", "named", "options")}
    return Shader(source="mine.wgsl", code=code, **names, **keys)


def graph_of(steps, inputs):
    types = {name: TensorType(dtype=DType.of(x), shape=x.shape) for name, x in inputs.items()}
    return resolve_steps(types, steps, steps[-1].outputs)


def opened(backend, operator, path):
    try:
        device = next(iter(registry.load(backend).devices()))
    except Unavailable as lack:
        needs.lacks(str(lack))
    kernel = Kernel(call=call_of(operator, "k.toml"), name="k.toml", path=path)
    return closing(registry.load(backend).open(Setup(device=device, kernel=kernel)))


@pytest.fixture(scope="module", params=["wgpu", "webgpu"])
def copied(request, tmp_path_factory):
    """Runs `identity` as COPY with a body. A page gets the file with each case, so one browser will do."""
    path = (folder := tmp_path_factory.mktemp("shader")) / "blob"
    with ExitStack() as stack:
        page = None
        if request.param == "webgpu":
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            for name, value in (browsers.chromium() | {"OPFARM_HOME": str(folder)}).items():
                patch.setenv(name, value)
            page = stack.enter_context(opened("webgpu", "identity", path))

        def run(x, body=RIGHT, head="", workgroups="ceil(input.size / 4)"):
            keys = {"dtypes": (x.dtype.name,), "uniforms": ("input.size",), "workgroups": (workgroups,)}
            path.write_text(
                shader_of("identity", head + COPY.replace("BODY", body), **keys).model_dump_json()
            )
            graph = graph_of([Step(operator="identity", inputs=("x",), outputs=("y",))], {"x": x})
            if page:
                return page.run(graph, {"x": x})
            with opened("wgpu", "identity", path) as session:
                return session.run(graph, {"x": x})

        yield run


def unless_lacking(feature, work):
    try:
        return work()
    except Unsupported as lack:
        if f"needs {feature}, which the device lacks" not in str(lack):
            raise
    return None


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "uint32", "int8", "uint8"])
def test_each_type_goes_through_with_an_odd_count_and_is_timed(copied, dtype):
    x = np.arange(-7, 8).astype(dtype).reshape(3, 5)

    if outputs := unless_lacking("shader-f16", lambda: copied(x)):
        np.testing.assert_array_equal(outputs.arrays["y"], x, strict=True)
        assert 0 < outputs.kernel_time.seconds < 600
    else:
        assert dtype == "float16"


@pytest.mark.parametrize("bits", [0, *FILLS])
def test_an_element_never_written_is_caught_whatever_its_right_value(copied, bits):
    x = np.full((2, 3), bits, np.uint32).view(np.float32)

    with pytest.raises(KernelFault, match=r"never wrote 1 of the 6 elements of y. The first is \[1, 2\]"):
        copied(x, "if i + 1u < size { y[i] = x[i]; }")


def test_a_right_value_that_equals_a_fill_is_not_taken_for_unwritten(copied):
    x = np.array(FILLS, np.uint32)

    assert copied(x).arrays["y"].tolist() == list(FILLS)


def test_a_shader_cannot_count_on_zeros_in_its_output(copied):
    assert np.isnan(copied(np.ones(4, np.float32), "y[i] += x[i];").arrays["y"]).all()


def test_a_maximum_cannot_start_from_what_its_output_held(copied):
    x = np.array([1, -1], np.float32)

    with pytest.raises(KernelFault, match=r"makes y\[1\] depend on what it held"):
        copied(x, "if i < size && !(y[i] >= x[i]) { y[i] = x[i]; }")


def test_a_number_that_only_its_low_byte_makes_right_is_caught(copied):
    with pytest.raises(KernelFault, match="wrote a number to y that is no uint8"):
        copied(np.ones(4, np.uint8), "y[i] = x[i] + 256u;")


def test_a_dispatch_past_the_limit_is_the_kernels_fault(copied):
    with pytest.raises(KernelFault, match=r"asks for 4,294,967,295 workgroups .* limit is \d"):
        copied(np.ones(4, np.float32), workgroups="4294967295")


def test_a_compile_error_has_the_users_own_line(copied):
    with pytest.raises(OpfarmError, match=r"^mine\.wgsl:8: .*lost"):
        copied(
            np.ones(4, np.float32),
            "y[i] = lost;",
            head="enable\nsubgroups;" if has_subgroups(copied) else "\n",
        )


def has_subgroups(copied):
    return unless_lacking("subgroups", lambda: copied(np.ones(4, np.float32), head="enable subgroups;"))


def test_subgroups_work_as_a_browser_wants_them_written(copied):
    if not has_subgroups(copied):
        needs.lacks("a device with subgroups")

    outputs = copied(
        np.array([1, 2, 4, 8], np.float32), "y[i] = subgroupAdd(x[i]);", head="enable subgroups;"
    )

    assert outputs.arrays["y"].tolist() == [15] * 4


def test_on_wgpu_it_is_one_step_of_a_graph_with_named_operands_and_float_uniforms(tmp_path):
    code = """@group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage> scale: array<f32>;
        @group(0) @binding(2) var<storage> bias: array<f32>;
        @group(0) @binding(3) var<storage, read_write> y: array<f32>;
        @group(0) @binding(4) var<uniform> epsilon: f32;
        @compute @workgroup_size(1) fn main() { y[0] = x[0] * scale[0] + bias[0] + epsilon; }"""
    shader = shader_of("layerNormalization", code, uniforms=("f32(epsilon)",), workgroups=("1",))
    (path := tmp_path / "blob").write_text(shader.model_dump_json())
    inputs = {"x": np.full((1, 1), 2, np.float32), "s": np.float32([10]), "b": np.float32([100])}
    named, options = {"bias": "b", "scale": "s"}, {"epsilon": 0.5}
    steps = [
        Step(operator="neg", inputs=("x",), outputs=("n",)),
        Step(operator="layerNormalization", inputs=("n",), named=named, options=options, outputs=("y",)),
    ]
    bare = [Step(operator="layerNormalization", inputs=("x",), outputs=("y",))]

    with opened("wgpu", "layerNormalization", path) as session:
        assert session.run(graph_of(steps, inputs), inputs).arrays["y"].tolist() == [[80.5]]
        with pytest.raises(
            Unsupported, match="has 5 bindings, and this call has 3: input, output, the uniforms"
        ):
            session.run(graph_of(bare, inputs), inputs)


def dispatched(**keys):
    inputs = {"x": np.ones((2, 3, 4), np.float32)}
    graph = graph_of(
        [Step(operator="reduceSum", inputs=("x",), options={"axes": (1,)}, outputs=("y",))], inputs
    )
    shader = shader_of("reduceSum", COPY, **{"uniforms": ("1",), "workgroups": ("1",)} | keys)
    shader.check()
    return shader.dispatch(graph.steps[0], graph, inputs)


def test_expressions_see_operands_outputs_and_options():
    uniforms = ("input.shape[-1]", "output.size", "prod(input.shape[:axes[0] + 1])", "keepDimensions", "-1")

    dispatch = dispatched(when="axes == [1] and input.dtype == 'float32'", uniforms=uniforms)

    assert dispatch.uniforms == (4, 8, 6, 0, 2**32 - 1)
    with pytest.raises(Unsupported, match=r"is only for calls where input\.rank == 2"):
        dispatched(when="input.rank == 2")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"uniforms": ("input.size / 2",)}, "is the float 12.0. Use //"),
        ({"uniforms": ("4294967296",)}, "is no u32"),
        ({"workgroups": ("-1",)}, "is no u32"),
        ({"workgroups": ("input.shape",)}, "is no u32"),
        ({"workgroups": ("1 // 0",)}, "has no value for this call"),
        ({"when": "input.shape[3] > 1"}, "has no value for this call"),
        ({"when": "[1] * 99999"}, "takes only numbers"),
        ({"when": "'%999999999d' % 1"}, "takes only numbers"),
        ({"when": "prod([[1], 99999999999])"}, "takes only whole numbers"),
    ],
)
def test_an_expression_without_a_fit_value_fails_the_call(keys, words):
    with pytest.raises(KernelFault, match=words):
        dispatched(**keys)
