"""The versions of the GPU drivers through which CUDA and ROCm compute. Each is empty if it is unknown."""

from opfarm_worker.machine.reading import file_text, output


def nvidia_driver() -> str:
    return output("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader").partition("\n")[0]


def amd_driver() -> str:
    return file_text("/sys/module/amdgpu/version").strip()
