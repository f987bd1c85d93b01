"""The reference against the test folders in the wheel of onnx 1.17.0."""

import re

import pytest

from tests.install.check import uv

WRONG_IN_ONNX = {
    "The file was computed with an epsilon of 0.01, which its node does not state.": ["adam_multiple"],
    "The file wraps results around int8, and the operator saturates.": [
        f"qlinearmatmul_{rank}_int8_{scales}" for rank in ("2D", "3D") for scales in ("float16", "float32")
    ],
    "The file divides by a fractional length_resized, which is a tensor's length.": [
        "resize_downsample_scales_cubic_align_corners",
        "resize_downsample_scales_linear_align_corners",
    ],
    "The file reads its indices in another shape than output_shape.": ["maxunpool_export_with_output_shape"],
}
"""ONNX Runtime 1.32 gives the reference's results for all of these but Adam, which it lacks."""
NEITHER_WRONG = {
    "ONNX does not say whether a last window's overhang counts as padding. ONNX Runtime leaves it out too.": [
        "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    ],
    "The file holds float32's noise of 2e-7 where the result is 0.": ["dft_inverse", "dft_inverse_opset19"],
    "A quotient of 25.499999 is a tie in the file's float32, and rounds up.": [
        "dynamicquantizelinear_expanded"
    ],
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    wheel = ("--only-binary", ":all:", "--python-version", "3.11", "--no-deps", "onnx==1.17.0")
    uv("pip", "install", "--target", folder, *wheel)
    return folder / "onnx" / "backend" / "test" / "data"


def test_the_node_tests_agree_but_for_those_that_are_explained(opfarm, data):
    *lines, totals = opfarm("suite", "check", str(data / "node"), status=1).stdout.splitlines()
    explained = {name for names in (WRONG_IN_ONNX | NEITHER_WRONG).values() for name in names}
    assert {line.partition(":")[0].removeprefix("node/test_") for line in lines} == explained
    agree, disagree, skipped = map(int, re.findall(r"\d+", totals))
    assert agree + disagree + skipped == 1288
    assert agree >= 1240


def test_old_exports_from_pytorch_agree(opfarm, data):
    done = opfarm("suite", "check", str(data / "pytorch-converted"), str(data / "pytorch-operator"))
    assert done.stdout == "117 agree, 0 disagree, 0 skipped\n"
