import contextlib
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import wgpu

from opfarm_suites.tensor import DType
from opfarm_worker.backend import Device, Setup, Unavailable, Unsupported
from opfarm_worker.backends.wgpu import BACKEND, adapters, runtime
from opfarm_worker.lowering.primitives import Buffer, Function, Iota
from tests.worker.backends.kernels.programs import Kernels


def adapter(device, api="Vulkan", ids=(0, 0), driver=("", ""), kind="DiscreteGPU", features=()):
    """Stands in for hardware that a test machine lacks."""
    info = {"device": device, "backend_type": api, "adapter_type": kind}
    info |= {"vendor_id": ids[0], "device_id": ids[1], "vendor": driver[0], "description": driver[1]}
    return SimpleNamespace(info=info, features=set(features))


def identify(*found):
    return [device for device, _ in adapters.identify(found)]


@pytest.mark.parametrize(
    ("found", "variant", "key", "name"),
    [
        (adapter("llvmpipe (LLVM 15.0.6, 256 bits)", kind="CPU"), "vulkan", "lavapipe", "lavapipe"),
        (adapter("llvmpipe (LLVM 19.1.7, 128 bits)", "OpenGL", kind="CPU"), "gl", "llvmpipe", "llvmpipe"),
        (adapter("SwiftShader Device (Subzero)", kind="CPU"), "vulkan", "swiftshader", "SwiftShader"),
        (adapter("NVIDIA GeForce RTX 4090", "D3D12", (0x10DE, 0x2684)), "d3d12", "10de-2684", "RTX 4090"),
        (adapter("NVIDIA GeForce RTX 4090/PCIe/SSE2", "OpenGL"), "gl", "nvidia-geforce-rtx-4090", "RTX 4090"),
        (adapter("AMD Radeon RX 6800 (RADV NAVI21)", ids=(0x1002, 0x73BF)), "vulkan", "1002-73bf", "RX 6800"),
        (adapter("Mesa Intel(R) Arc(tm) A770 (DG2)", "OpenGL"), "gl", "intel-arc-a770", "Intel Arc A770"),
        (adapter("Apple M2 Pro", "Metal"), "metal", "apple-m2-pro", "Apple M2 Pro"),
    ],
)
def test_identity_holds_no_version(found, variant, key, name):
    (device,) = identify(found)
    assert (device.variant, device.key, device.name) == (variant, key, name)


def test_dimensions_and_float16_modes():
    card = adapter("NVIDIA T4", ids=(0x10DE, 1), driver=("NVIDIA", "550.54"), features=["shader-f16"])
    real, emulated = identify(card, adapter("llvmpipe (LLVM 15)", "OpenGL", kind="CPU"))
    assert real.dimensions == {
        "gpu": "NVIDIA T4",
        "vendor": "NVIDIA",
        "driver": "NVIDIA 550.54",
        "api": "Vulkan",
        "library_version": wgpu.__version__,
    }
    assert real.options == {"float16": ("float32", "mixed", "native")}
    assert (emulated.dimensions["software"], emulated.options) == ("true", {"float16": ("float32",)})


def test_twins_differ_and_order_does_not_matter():
    found = [adapter("T4", ids=(1, 2), driver=(driver, "")) for driver in ("nvk", "NVIDIA", "NVIDIA")]
    found.append(adapter("Other", ids=(1, 1)))
    devices = identify(*found)
    assert len({device.key for device in devices}) == len({device.name for device in devices}) == 4
    assert identify(*reversed(found)) == devices


@pytest.mark.parametrize(
    ("platform", "remedy"), [("linux", "mesa-vulkan-drivers"), ("darwin", "Metal"), ("win32", "Direct3D 12")]
)
def test_no_adapter_says_what_to_install(monkeypatch, platform, remedy):
    monkeypatch.setattr(wgpu.gpu, "enumerate_adapters_sync", list)
    monkeypatch.setattr(adapters, "sys", SimpleNamespace(platform=platform))
    with pytest.raises(Unavailable, match=remedy):
        BACKEND.devices()


def test_an_adapter_that_has_gone_is_not_replaced_by_another(found_adapters):
    gone = Device(variant=found_adapters[0][0].variant, key="unplugged", name="Unplugged")
    with pytest.raises(Unavailable, match="no longer finds Unplugged"):
        BACKEND.open(Setup(device=gone))


def test_listing_is_silent_without_a_runtime_folder(found_adapters):
    script = "from opfarm_worker.backends.wgpu import BACKEND; print(*(d.key for d in BACKEND.devices()))"
    environment = {name: value for name, value in os.environ.items() if name != "XDG_RUNTIME_DIR"}
    listing = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert listing.stdout.split() == [device.key for device, _ in found_adapters]
    assert "XDG_RUNTIME_DIR" not in listing.stderr


def test_a_buffer_past_the_limit_is_unsupported(found_adapters, wgpu_adapters):
    for (_, found), kernels in zip(found_adapters, wgpu_adapters, strict=True):
        out = Buffer(DType.INT32, found.limits["max-storage-buffer-binding-size"] // 4 + 1)
        with pytest.raises(Unsupported, match="the device binds at most"):
            kernels.run([Iota(out)], out, {})


def test_a_lost_device_costs_one_program(found_adapters, monkeypatch):
    def lose_device(staged, dtype):
        staged._device.destroy()
        raise RuntimeError("lost")

    x = np.int32([4, 9])
    with contextlib.closing(runtime.Runtime(found_adapters[0][1])) as opened:
        kernels = Kernels("first", opened.execute)
        with monkeypatch.context() as patch:
            patch.setattr(runtime, "download", lose_device)
            with pytest.raises(RuntimeError, match="lost"):
                kernels.map(Function.NEG, x)
        assert kernels.map(Function.NEG, x).tolist() == [-4, -9]
