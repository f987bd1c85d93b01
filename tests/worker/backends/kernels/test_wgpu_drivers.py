"""Drivers and compilers that a test machine lacks, by the names that they give."""

from types import SimpleNamespace

import pytest
from wgpu.backends.wgpu_native import extras

from opfarm_worker.backend import Unavailable
from opfarm_worker.backends.wgpu import adapters, compiler
from tests.worker.backends.kernels.test_wgpu import adapter, identify

RTX = "NVIDIA GeForce RTX 4090"
WARP = "Microsoft Basic Render Driver"


@pytest.mark.parametrize(
    ("found", "key", "gpu", "layer"),
    [
        (adapter(f"D3D12 ({RTX})", "OpenGL"), "d3d12", RTX, "D3D12"),
        (adapter("D3D12 (Intel(R) UHD Graphics 630)", "OpenGL"), "d3d12", "Intel UHD Graphics 630", "D3D12"),
        (adapter(f"Microsoft Direct3D12 ({RTX})", ids=(0x10DE, 1)), "10de-0001", RTX, "Microsoft Direct3D12"),
        (adapter(f"virgl (D3D12 ({RTX}))", "OpenGL", (0x10005, 0)), "virgl", RTX, "virgl on D3D12"),
        (
            adapter(f"zink Vulkan 1.3({RTX} (NVK))", "OpenGL"),
            "zink-vulkan-1-3-nvidia-geforce-rtx-4090",
            RTX,
            "zink",
        ),
        (
            adapter("AMD Radeon RX 6800 (RADV NAVI21)", ids=(0x1002, 1)),
            "1002-0001",
            "AMD Radeon RX 6800",
            None,
        ),
    ],
)
def test_a_layered_driver_names_the_card_beneath_it_and_keeps_its_key(found, key, gpu, layer):
    (device,) = identify(found)
    assert device.key == key
    assert [*map(device.dimensions.get, ("gpu", "vendor", "layer"))] == [gpu, gpu.split()[0], layer]


def test_software_beneath_a_layer_is_software():
    (device,) = identify(adapter(f"D3D12 ({WARP})", "OpenGL", kind="Unknown"))
    assert (device.dimensions["gpu"], device.dimensions["software"]) == (WARP, "true")


@pytest.fixture
def choices(monkeypatch):
    """What wgpu is told on Windows."""
    told = []
    found = [adapter(RTX, "D3D12", (0x10DE, 0x2684)), adapter(RTX, "Vulkan", (0x10DE, 0x2684))]
    monkeypatch.delenv("OPFARM_DXC", raising=False)
    monkeypatch.setattr(compiler, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(extras, "set_instance_extras", lambda **choice: told.append(choice))
    monkeypatch.setattr(adapters.wgpu.gpu, "enumerate_adapters_sync", lambda: found if told else [])
    compiler.choose.cache_clear()
    return told


@pytest.mark.parametrize("name", ["fxc", "dxc"])
def test_the_compiler_is_chosen_once_and_stated(choices, monkeypatch, tmp_path, name):
    (library := tmp_path / "dxcompiler.dll").touch()
    monkeypatch.setenv("OPFARM_DXC" if name == "dxc" else "PATH", str(library if name == "dxc" else tmp_path))
    adapters.discover()
    direct3d, vulkan = (device for device, _ in adapters.discover())

    assert choices == [{"dx12_compiler": name, "dxc_path": str(library) if name == "dxc" else None}]
    assert (direct3d.key, direct3d.dimensions["shader_compiler"]) == ("10de-2684", name)
    assert compiler.for_script(vulkan.dimensions) == ""
    exec(compiler.for_script(direct3d.dimensions), {})
    assert choices[1]["dx12_compiler"] == name


def test_a_compiler_that_is_not_there_is_named(choices, monkeypatch, tmp_path):
    monkeypatch.setenv("OPFARM_DXC", str(tmp_path))
    with pytest.raises(Unavailable, match="OPFARM_DXC must be the path of dxcompiler"):
        adapters.discover()
