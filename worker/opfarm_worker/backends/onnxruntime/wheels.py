"""Which of ONNX Runtime's wheels suits this machine. They hold the same package, so only one can be had."""

import platform
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from opfarm_worker import machine
from opfarm_worker.machine.reading import file_text

NVIDIA, AMD, INTEL = 0x10DE, 0x1002, 0x8086
"""PCI vendor ids."""


@dataclass(frozen=True)
class Wheel:
    name: str
    variant: str
    """The provider for which one would choose it."""
    extras: str = ""
    """Those that bring the provider's libraries."""

    @property
    def typed(self) -> str:
        """As one gives it to pip in a shell."""
        return f'"{self.name}[{self.extras}]"' if self.extras else self.name


FOR_NVIDIA = Wheel("onnxruntime-gpu", "cuda", extras="cuda,cudnn")


def best() -> Wheel:
    return choose(platform.system(), machine.architecture(platform.machine()), gpu_vendors())


def choose(system: str, architecture: str, vendors: Collection[int]) -> Wheel:
    if system == "Darwin":
        return Wheel("onnxruntime", "coreml")
    if architecture == "x86_64":
        if NVIDIA in vendors:
            return FOR_NVIDIA
        if system == "Windows":
            return Wheel("onnxruntime-directml", "directml")
        if AMD in vendors:
            return Wheel("onnxruntime-migraphx", "migraphx")
        if INTEL in vendors:
            return Wheel("onnxruntime-openvino", "openvino")
    return Wheel("onnxruntime", "cpu")


def gpu_vendors(drm: Path = Path("/sys/class/drm")) -> set[int]:
    """Those of Linux's render nodes. NVIDIA's driver is known by its tool, also on Windows and under WSL."""
    ids = (file_text(str(file)).strip() for file in drm.glob("renderD*/device/vendor"))
    vendors = {int(text, 16) for text in ids if text} - {NVIDIA}
    return vendors | {NVIDIA} if shutil.which("nvidia-smi") else vendors
