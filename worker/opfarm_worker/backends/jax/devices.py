"""The platforms that the installed JAX can start, and their dimensions.

Each variant is the first device of its platform. JAX's default `matmul_precision` is TF32 on recent NVIDIA
GPUs, and bfloat16 on a TPU.
"""

import os
from importlib import import_module
from typing import Any

from opfarm_worker.backend import Device
from opfarm_worker.machine.drivers import amd_driver, nvidia_driver

_NEEDS = {
    "gpu": 'an NVIDIA or AMD GPU, its driver, and a plugin such as that of pip install "jax[cuda13]"',
    "tpu": 'a TPU, and pip install "jax[tpu]"',
}
_OPTIONS = {"compile": ("false", "true"), "matmul_precision": ("default", "high", "highest")}
OVERRIDES = ("XLA_FLAGS", "LIBTPU_INIT_ARGS", "NVIDIA_TF32_OVERRIDE")
"""Environment variables that can change numbers. Each that is set is a dimension, in lower case."""


def devices() -> list[Device]:
    # Otherwise JAX takes three quarters of a GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = import_module("jax")
    jax.config.update("jax_platforms", None)  # The spec chooses the platform, and JAX_PLATFORMS does not.
    found, lacking = {"cpu": jax.devices("cpu")[0]}, {}
    for variant, needs in _NEEDS.items():
        try:
            found[variant] = jax.devices(variant)[0]
        except RuntimeError:
            lacking[variant] = f"JAX {jax.__version__} finds no such device: it needs {needs}"
    shared = {"library_version": jax.__version__, "jaxlib": import_module("jaxlib").__version__}
    shared |= {name.lower(): os.environ[name] for name in OVERRIDES if os.environ.get(name)}
    return [
        Device(
            variant=variant,
            dimensions=shared | _hardware(device),
            options=_OPTIONS,
            lacking=lacking if variant == "cpu" else {},
        )
        for variant, device in found.items()
    ]


def _hardware(device: Any) -> dict[str, str]:
    if device.platform == "cpu":
        return {}
    runtime = " ".join(device.client.platform_version.split())
    if device.platform == "tpu":
        return {"tpu": device.device_kind, "vendor": "Google", "driver": runtime}
    if "rocm" in runtime:
        maker = {"vendor": "AMD", "api": "ROCm", "driver": amd_driver()}
    else:
        maker = {"vendor": "NVIDIA", "api": "CUDA", "driver": nvidia_driver()}
    return {"gpu": device.device_kind, "runtime": runtime} | {
        name: text for name, text in maker.items() if text
    }
