import pytest

from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.spec import Spec


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("numpy", Spec("numpy")),
        ("wasmtime:relaxed-simd", Spec("wasmtime", variant="relaxed-simd")),
        ("tfjs@4.22.0:webgl,A=true,B=2", Spec("tfjs", "4.22.0", "webgl", {"A": "true", "B": "2"})),
        ("tfjs@./dist:webgl", Spec("tfjs", "./dist", "webgl")),
        (r"tfjs@C:\my builds\dist:wasm", Spec("tfjs", r"C:\my builds\dist", "wasm")),
    ],
)
def test_specs_parse_and_print_back(text, spec):
    assert Spec.parse(text) == spec
    assert str(spec) == text


def test_spacing_and_the_order_of_options_make_no_difference():
    assert str(Spec.parse(" wgpu:gl, b = 2 ,a=1")) == "wgpu:gl,a=1,b=2"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not of the form"),
        ("wgpu:", "not of the form"),
        ("numpy,wgpu", "repeat --backend"),
        ("a,k=1,k=2", "two"),
    ],
)
def test_a_malformed_spec_is_refused_with_its_cause(text, words):
    with pytest.raises(BadInput, match=words):
        Spec.parse(text)
