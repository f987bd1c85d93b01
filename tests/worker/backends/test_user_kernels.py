from contextlib import ExitStack, closing

import numpy as np
import pytest
import wasmtime

from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step
from opfarm_suites.operators.resolve import resolve_steps
from opfarm_suites.tensor import DType, TensorType
from opfarm_worker import registry
from opfarm_worker.backend import Hung, Kernel, Setup, Unavailable, Unsupported
from opfarm_worker.backends.kernel_session import BLOCK
from opfarm_worker.protocol.kernel_rules import call_of
from tests.support import needs

# Names that our own shaders have, a builtin's name, a binding and an entry point, and no final newline.
DOUBLES = {
    "wgsl": """
        @group(0) @binding(1) var<storage, read_write> out: array<f32>;
        const WORKGROUP_SIZE = 2.0;
        fn min(x: f32) -> f32 { return x * WORKGROUP_SIZE; }
        fn invoke(x: f32) -> f32 { return min(x); }
        @compute @workgroup_size(1) fn main() { out[0] = op(1.0); }
        fn op(x: f32) -> f32 { return invoke(x); } // costs $5""",
    "wat": """(module (memory (export "memory") 1) (func (export "map"))
        (func (export "op") (param f32) (result f32) (f32.mul (local.get 0) (f32.const 2))))""",
}
SUBTRACTS = {
    "wgsl": "fn op(a: f32, b: f32) -> f32 { return a - b; }",
    "wat": '(module (func (export "op") (param f32 f32) (result f32) (f32.sub (local.get 0) (local.get 1))))',
}
LANGUAGES = pytest.mark.parametrize("language", ["wgsl", "wat"])


@pytest.fixture
def sessions(tmp_path):
    """Opens a kernel on wasmtime, or on each adapter up to `most`."""

    def open_(operator, language, source, most=1, **options):
        (path := tmp_path / "blob").write_bytes(source.encode() if isinstance(source, str) else source)
        kernel = Kernel(call=call_of(operator), name=f"mine.{language}", path=path)
        backend = registry.load("wgpu" if language == "wgsl" else "wasmtime")
        try:
            devices = list(backend.devices())[: most if language == "wgsl" else 1]
        except Unavailable:
            needs.lacks("a wgpu adapter (Debian package mesa-vulkan-drivers)")
        setups = [Setup(device=device, kernel=kernel, options=options) for device in devices]
        return {setup.device.name: stack.enter_context(closing(backend.open(setup))) for setup in setups}

    with ExitStack() as stack:
        yield open_


def step(operator, *inputs, out="y", **options):
    return Step(operator=operator, inputs=inputs, options=options, outputs=(out,))


def run(session, *steps, **inputs):
    types = {name: TensorType(dtype=DType.of(x), shape=x.shape) for name, x in inputs.items()}
    return session.run(resolve_steps(types, steps, ["y"]), inputs).arrays["y"]


def on_mesa(sessions, source):
    """Any other driver would really hang."""
    opened = sessions("abs", "wgsl", source, most=9)
    mesa = [session for name, session in opened.items() if name in ("lavapipe", "llvmpipe")]
    return mesa or needs.lacks("Mesa's software drivers (Debian package mesa-vulkan-drivers)")


def floats(*values):
    return np.array(values, np.float32)


@LANGUAGES
def test_the_whole_operator_is_the_users_function_and_no_other_is(sessions, language):
    for session in sessions("sigmoid", language, DOUBLES[language], most=9).values():
        x = np.arange(BLOCK + 3, dtype=np.float32)
        np.testing.assert_array_equal(run(session, step("sigmoid", "x"), x=x), 2 * x)
        assert run(session, step("sigmoid", "x"), x=np.array(3, np.float32)) == 6
        assert run(session, step("neg", "x"), x=floats(1)).tolist() == [-1]
        steps = step("add", "x", "x", out="a"), step("sigmoid", "a", out="b"), step("sub", "b", "x")
        assert run(session, *steps, x=floats(1, 2)).tolist() == [3, 6]
        halves = run(session, step("sigmoid", "x"), x=np.array([1.5, 60000], np.float16))
        assert (halves.dtype, halves.tolist()) == (np.float16, [3, np.inf])
        brain = run(session, step("sigmoid", "x"), x=DType.BFLOAT16.rounded([1.5, 2**100]))
        assert (brain.dtype, brain.tolist()) == (DType.BFLOAT16.numpy, [3, 2**101])


@LANGUAGES
def test_a_binary_kernel_broadcasts_and_never_yields_to_the_stock_one(sessions, language):
    (session,) = sessions("add", language, SUBTRACTS[language], float16="native").values()

    difference = run(session, step("add", "a", "b"), a=floats([10], [20]), b=floats(1, 2, 3))
    assert difference.tolist() == [[9, 8, 7], [19, 18, 17]]
    for dtype, cause in {
        "int32": "not int32",
        "float16": "float16=native",
        "bfloat16": "float16=native",
    }.items():
        with pytest.raises(Unsupported, match=cause):
            run(session, step("add", "x", "x"), x=np.ones(2, DType(dtype).numpy))


def test_a_kernel_serves_only_the_default_options(sessions):
    (session,) = sessions("elu", "wasm", bytes(wasmtime.wat2wasm(DOUBLES["wat"]))).values()

    assert run(session, step("elu", "x", alpha=1), x=floats(4)).tolist() == [8]
    with pytest.raises(Unsupported, match="default options only: alpha=1"):
        run(session, step("elu", "x", alpha=2), x=floats(4))


def test_a_loop_that_mesa_ends_is_a_hang_and_one_that_ends_itself_is_not(sessions):
    source = "fn op(x: f32) -> f32 { var y = 0.0; while y != x { y += 1.0; } return y; }"
    for session in on_mesa(sessions, source):
        assert run(session, step("abs", "x"), x=floats(0, 60000)).tolist() == [0, 60000]
        with pytest.raises(Hung, match=r"a loop in mine\.wgsl"):
            run(session, step("abs", "x"), x=floats(1, 0.5))


@pytest.mark.parametrize(
    "body",
    [
        "loop { } return x;",
        "/* a /* nested */ while // */ while /* { */ x != 0.0 { } return x; // for",
    ],
)
def test_an_endless_loop_that_a_compiler_could_delete_is_a_hang(sessions, body):
    for session in on_mesa(sessions, f"fn op(x: f32) -> f32 {{ {body}\n}}"):
        with pytest.raises(Hung):
            run(session, step("abs", "x"), x=floats(1))


def test_wasm_memory_is_bounded_and_reset_clears_it(sessions):
    source = """(module (memory 1)
        (func (export "op") (param f32) (result f32)
          (f32.convert_i32_s (memory.grow (i32.trunc_f32_s (local.get 0))))))"""
    (session,) = sessions("abs", "wat", source).values()

    assert run(session, step("abs", "x"), x=floats(1023, 1, 0)).tolist() == [1, -1, 1024]
    session.reset()
    assert run(session, step("abs", "x"), x=floats(0)).tolist() == [1]


@pytest.mark.parametrize(
    ("language", "source", "message"),
    [
        ("wgsl", "// mine\nfn op(x: f32) -> f32 {\n  return tanhh(x);\n}", r"^mine\.wgsl:3: .*tanhh"),
        ("wgsl", "fn op(x: f32) -> f32 {\n\n\n  return 1u;\n}", r"^mine\.wgsl:4: "),
        ("wgsl", "fn op(x: f32) -> f32 {\n  return x;", r"^mine\.wgsl:2: expected"),
        ("wgsl", "fn tanh2(x: f32) -> f32 { return x; }", r"must define `fn op\(x: f32\) -> f32`"),
        ("wgsl", "fn op(x: f32) -> i32 { return 1; }", r"must define `fn op\(x: f32\) -> f32`"),
        ("wgsl", SUBTRACTS["wgsl"], r"must define `fn op\(x: f32\) -> f32`"),
        ("wat", '(module\n(func (export "op")\n f32.tanh))', r"^mine\.wat:3: unknown operator"),
        ("wat", '(module (func (export "op") (result f32) i32.const 1))', r"(?s)^mine\.wat: .*type mismatch"),
        ("wat", SUBTRACTS["wat"], r"must have .*\(param f32\) \(result f32\)"),
        ("wat", '(module (import "env" "tanhf" (func)))', r"imports env\.tanhf"),
        ("wat", DOUBLES["wat"].replace('"memory") 1', '"memory") 1025'), "over the limit of 64 MiB"),
        ("wasm", b"\0asm\1\0\0\0\xff", r"^mine\.wasm: "),
        ("wasm", b"\xffnot wasm", r"^mine\.wasm: "),
    ],
)
def test_a_bad_kernel_is_refused_with_its_place_and_cause(sessions, language, source, message):
    with pytest.raises(BadInput, match=message):
        sessions("tanh", language, source)
