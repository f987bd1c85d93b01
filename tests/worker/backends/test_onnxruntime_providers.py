"""Providers whose hardware is not here, on a runtime that answers as their wheels do."""

import os
from types import SimpleNamespace

import onnxruntime
import pytest

from opfarm_worker.backend import Setup
from opfarm_worker.backends.onnxruntime import BACKEND, hardware, loading, providers

REFUSED = "nodes are assigned to the default CPU EP, but fallback to CPU EP has been explicitly disabled"
NO_LIBRARY = "libcublasLt.so.13: cannot open shared object file: No such file or directory"
NO_DLL = (
    'Error loading "onnxruntime_providers_cuda.dll" which depends on "cublasLt64_13.dll" which is missing'
)
OLD_DRIVER = "CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version"
REMEDY = '. For CUDA\'s libraries: pip install "onnxruntime-gpu[cuda,cudnn]"'


@pytest.fixture
def wheel(monkeypatch):
    """Gives the wheel one more provider, and returns the list of what the runtime is then asked."""

    def install(provider, logged=b"", raised=""):
        calls = []

        def initialize(_, options, __):
            calls.append(options[0])
            os.write(2, logged)
            if raised:
                raise RuntimeError(raised)

        names = [f"{provider}ExecutionProvider", "CPUExecutionProvider"]
        session = SimpleNamespace(initialize_session=initialize, get_providers=lambda: names)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: names)
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append("preload"), raising=False)
        monkeypatch.setattr(providers.native, "InferenceSession", lambda *_: session)
        return calls

    loading.preload_nvidia.cache_clear()
    return install


def devices():
    return {device.variant: device for device in BACKEND.devices()}


def test_cudas_libraries_are_loaded_once_before_the_first_session(wheel, monkeypatch):
    calls = wheel("CUDA")
    monkeypatch.setattr(hardware, "output", lambda *_: "NVIDIA H100 80GB HBM3, 580.65.06\n" * 2)
    devices()
    found = devices()["cuda"].dimensions
    assert calls == ["preload", {}, {}]
    assert (found["gpu"], found["driver"]) == ("NVIDIA H100 80GB HBM3", "580.65.06")


@pytest.mark.parametrize(
    ("logged", "raised", "cause"),
    [
        (
            f"\x1b[1;31m[E:onnxruntime] Failed to load x.so with error: {NO_LIBRARY}\n\x1b[m".encode(),
            REFUSED,
            NO_LIBRARY + REMEDY,
        ),
        (f"[E:onnxruntime] FAIL : {NO_DLL}\r\n".encode("utf-16-le"), REFUSED, NO_DLL + REMEDY),
        (b"", f"{OLD_DRIVER} ; GPU=-1 ; file={'a/' * 200}.cc ; expr=cudaSetDevice(0);", OLD_DRIVER),
    ],
    ids=["linux", "windows", "driver"],
)
def test_a_provider_that_does_not_load_gives_the_loaders_reason(wheel, logged, raised, cause):
    wheel("CUDA", logged, raised)
    assert devices()["cpu"].lacking == {"cuda": f"it does not start: {cause}"}


def adapters(monkeypatch):
    found = [
        {"gpu": "Intel Arc A750", "vendor": "Intel", "api": "Vulkan", "driver": "Mesa 25.0"},
        {"gpu": "Intel Arc A750", "vendor": "Intel", "api": "D3D12", "driver": "32.0.101.6314"},
        {"gpu": "Microsoft Basic Render Driver", "api": "D3D12", "driver": "10.0", "software": "true"},
        {"gpu": "AMD Radeon RX 7900 XTX", "vendor": "AMD", "api": "Vulkan", "driver": "radv Mesa 25.0"},
        {"gpu": "Apple M2", "vendor": "Apple", "api": "Metal"},
    ]
    monkeypatch.setattr(hardware, "_adapters", lambda: found)
    monkeypatch.setattr(hardware, "file_text", lambda _: "7.1.0\n")


@pytest.mark.parametrize(
    ("provider", "variant", "gpu", "driver"),
    [
        ("Dml", "directml", "Intel Arc A750", "32.0.101.6314"),
        ("MIGraphX", "migraphx", "AMD Radeon RX 7900 XTX", "ROCm 7.1.0"),
        ("CoreML", "coreml", "Apple M2", None),
    ],
)
def test_each_provider_names_its_gpu(wheel, monkeypatch, provider, variant, gpu, driver):
    calls = wheel(provider)
    adapters(monkeypatch)
    found = devices()
    assert (found[variant].dimensions["gpu"], found[variant].dimensions.get("driver")) == (gpu, driver)
    assert "gpu" not in found["cpu"].dimensions
    assert "preload" not in calls


def test_openvino_has_a_target_for_each_kind_of_device_and_is_told_which(wheel, monkeypatch):
    calls = wheel("OpenVINO")
    adapters(monkeypatch)
    ids = ["CPU", "GPU.0", "GPU.1"]
    monkeypatch.setattr(providers.native, "get_available_openvino_device_ids", lambda: ids, raising=False)
    found = devices()
    assert {
        name: (each.dimensions.get("device_type"), each.dimensions.get("gpu")) for name, each in found.items()
    } == {
        "cpu": (None, None),
        "openvino": ("CPU", None),
        "openvino-gpu": ("GPU", "Intel Arc A750"),
    }
    BACKEND.open(Setup(device=found["openvino-gpu"], flags={"precision": "FP32"}))
    assert calls[-1] == {"device_type": "GPU", "precision": "FP32"}
