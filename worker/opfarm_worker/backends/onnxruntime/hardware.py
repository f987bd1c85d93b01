"""What each provider computes on. The runtime does not say, so the machine is asked.

CoreML chooses its own hardware, which its provider options control. OpenVINO's GPUs compute in float16
unless the spec has `precision=FP32`.
"""

from opfarm_worker.backend import Unavailable
from opfarm_worker.machine.reading import file_text, output

ON_NVIDIA = ("cuda", "tensorrt")
OPENVINO = {"openvino": "CPU", "openvino-gpu": "GPU", "openvino-npu": "NPU"}
"""The `device_type` of each variant. Without one, OpenVINO takes whichever its wheel was built for."""
_ADAPTERS = {
    "coreml": ("api", "Metal"),
    "directml": ("api", "D3D12"),
    "migraphx": ("vendor", "AMD"),
    "openvino-gpu": ("vendor", "Intel"),
    "rocm": ("vendor", "AMD"),
}
"""The dimension by which wgpu's adapters are known to be those that a variant can use."""


def flags(variant: str) -> dict[str, str]:
    """The provider options that choose the variant's hardware."""
    return {"device_type": OPENVINO[variant]} if variant in OPENVINO else {}


def dimensions(variant: str) -> dict[str, str]:
    """Where a provider could use any of several GPUs, all are named."""
    cards = _nvidia_cards() if variant in ON_NVIDIA else _other_cards(variant)
    gpu = " + ".join(sorted({name for name, _ in cards}))
    driver = " + ".join(sorted({driver for _, driver in cards if driver}))
    return flags(variant) | {name: value for name, value in (("gpu", gpu), ("driver", driver)) if value}


def _nvidia_cards() -> list[tuple[str, str]]:
    lines = output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").splitlines()
    return [(name, driver) for name, found, driver in (line.rpartition(", ") for line in lines) if found]


def _other_cards(variant: str) -> list[tuple[str, str]]:
    if variant not in _ADAPTERS:
        return []
    name, value = _ADAPTERS[variant]
    usable = [each for each in _adapters() if each.get(name) == value and "software" not in each]
    return [(adapter["gpu"], _driver(variant, adapter)) for adapter in usable]


def _driver(variant: str, adapter: dict[str, str]) -> str:
    """Only DirectML computes through the graphics driver that wgpu names."""
    if variant == "directml":
        return adapter.get("driver", "")
    if adapter.get("vendor") == "AMD" and (version := file_text("/opt/rocm/.info/version").strip()):
        return f"ROCm {version}"
    return ""


def _adapters() -> list[dict[str, str]]:
    from opfarm_worker.backends.wgpu import adapters

    try:
        return [device.dimensions for device, _ in adapters.discover()]
    except Unavailable:
        return []
