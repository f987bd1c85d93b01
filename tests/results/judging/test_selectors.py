import pytest

from opfarm_results.judging.selectors import pick
from opfarm_suites.errors import BadInput
from tests.results.samples import target

TARGETS = (
    target("a", "numpy"),
    target("b", "wgpu:vulkan", device_name="lavapipe", gpu="llvmpipe [LLVM 15]"),
    target("c", "wgpu:metal", worker="mac", os="macos", gpu="Apple M1 Pro", Rack="7"),
)


@pytest.mark.parametrize(
    ("selectors", "ids"),
    [
        ([], "abc"),
        (["gpu=*m1*"], "c"),
        ([" OS = MacOS "], "c"),
        (["rack=7"], "c"),
        (["gpu=*"], "bc"),
        (["gpu=llvmpipe [LLVM 15]"], "b"),
        (["backend=wgpu", "os=linux"], "b"),
        (["id=c", "id=a"], "ac"),
        (["device=lava*", "spec=*:vulkan", "worker=desk"], "b"),
    ],
)
def test_different_keys_narrow_and_the_same_key_widens(selectors, ids):
    assert "".join(t.id for t in pick(TARGETS, selectors)) == ids


@pytest.mark.parametrize(
    ("selectors", "message"),
    [
        (["macos"], "not KEY=GLOB"),
        (["=macos"], "not KEY=GLOB"),
        (["os=windows"], "os is one of: linux, macos"),
        (["os=linux", "os=mac"], "'os=mac'"),
        (["gpus=*"], "Did you mean 'gpu'"),
        (["os=macos", "backend=numpy"], "There are: os=linux backend=numpy, os=linux backend=wgpu"),
        (["os=macos", "os=linux", "backend=numpy"], "all of 'os=macos', 'backend=numpy'"),
    ],
)
def test_a_selector_that_matches_nothing_says_what_exists(selectors, message):
    with pytest.raises(BadInput, match=message):
        pick(TARGETS, selectors)
