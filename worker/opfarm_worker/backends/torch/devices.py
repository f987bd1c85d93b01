"""The devices that the installed PyTorch can use, and their dimensions.

Each variant is the first device of its kind, which `CUDA_VISIBLE_DEVICES` can choose. ROCm's is `cuda` too.
`ATEN_CPU_CAPABILITY` lowers the CPU's dimension `cpu_capability`.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from opfarm_worker.backend import Device, Unavailable
from opfarm_worker.backends.torch import flags
from opfarm_worker.machine.drivers import amd_driver, nvidia_driver

_NEEDS = {
    "cuda": "an NVIDIA or AMD GPU, its driver, and a build for CUDA or ROCm",
    "mps": "a Mac with a Metal GPU",
    "xpu": "an Intel GPU, its driver, and a build for XPU",
}
OVERRIDES = ("NVIDIA_TF32_OVERRIDE", "PYTORCH_MPS_FAST_MATH", "PYTORCH_MPS_PREFER_METAL")
"""Environment variables that change numbers, and that no setting of PyTorch shows."""


def devices() -> list[Device]:
    torch = _imported()
    version = str(torch.__version__)
    lacking = {
        variant: f"PyTorch {version} finds no such device: it needs {needs}"
        for variant, needs in _NEEDS.items()
        if not getattr(torch, variant).is_available()
    }
    return [
        Device(
            variant=variant,
            dimensions={"library_version": version} | _dimensions(torch, variant),
            options=flags.options(torch, variant),
            strided=True,
            lacking=lacking if variant == "cpu" else {},
        )
        for variant in ("cpu", *_NEEDS)
        if variant not in lacking
    ]


def _imported() -> ModuleType:
    if not find_spec("torch"):
        raise Unavailable('it is not installed: pip install "opfarm[torch]"')
    # With these on, the CPU would answer for an operator that the GPU lacks. They are read on import.
    os.environ.update(PYTORCH_ENABLE_MPS_FALLBACK="0", PYTORCH_ENABLE_XPU_FALLBACK="0")
    try:
        return import_module("torch")
    except (ImportError, OSError) as error:
        raise Unavailable(f"it is installed, but cannot be imported: {error}") from None


def _dimensions(torch: ModuleType, variant: str) -> dict[str, str]:
    if variant == "cpu":
        return {"cpu_capability": torch.backends.cpu.get_cpu_capability()}
    overrides = {name.lower(): os.environ.get(name) for name in OVERRIDES}
    return {name: str(value) for name, value in (_gpu(torch, variant) | overrides).items() if value}


def _gpu(torch: ModuleType, variant: str) -> dict[str, object]:
    if variant == "mps":
        return {"gpu": torch.backends.mps.get_name(), "vendor": "Apple", "api": "Metal"}
    gpu = getattr(torch, variant).get_device_properties(0)
    if variant == "xpu":
        return {"gpu": gpu.name, "vendor": "Intel", "api": "SYCL", "driver": gpu.driver_version}
    if torch.version.hip:
        driver = amd_driver()
        return {"gpu": gpu.name, "vendor": "AMD", "api": "ROCm", "driver": driver, "hip": torch.version.hip}
    toolkit = {"cuda": torch.version.cuda, "cudnn": torch.backends.cudnn.version()}
    return {"gpu": gpu.name, "vendor": "NVIDIA", "api": "CUDA", "driver": nvidia_driver(), **toolkit}
