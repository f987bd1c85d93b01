"""The execution providers of the installed wheel, and sessions that stay on one of them."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import onnxruntime  # type: ignore[import-untyped]
from onnxruntime.capi import _pybind_state as native  # type: ignore[import-untyped]
from onnxruntime.datasets import get_example  # type: ignore[import-untyped]

from opfarm_worker.backend import Device, Unavailable
from opfarm_worker.backends.onnxruntime import hardware, loading, wheels
from opfarm_worker.translation.onnx import opsets
from opfarm_worker.translation.onnx.refusals import REFUSAL

CPU = "cpu"
_LEVELS = {
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "disabled": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
}
_FATAL = 4


def variant_of(provider: str) -> str:
    name = provider.removesuffix("ExecutionProvider").lower()
    return "directml" if name == "dml" else name


def present() -> dict[str, str]:
    """By variant. Azure's calls a remote service, and computes nothing here."""
    providers = {variant_of(provider): provider for provider in onnxruntime.get_available_providers()}
    providers.pop("azure", None)
    if "openvino" in providers:
        kinds = _openvino_kinds()
        providers |= {
            name: providers["openvino"] for name, kind in hardware.OPENVINO.items() if kind in kinds
        }
    return providers


def _openvino_kinds() -> set[str]:
    try:
        return {name.partition(".")[0] for name in native.get_available_openvino_device_ids()}  # as in GPU.1
    except Exception:  # Its libraries are missing, which `trouble_with` tells.
        return set()


def devices() -> list[Device]:
    providers = present()
    lacking = {
        variant: trouble
        for variant, provider in providers.items()
        if variant != CPU and (trouble := trouble_with(provider, hardware.flags(variant)))
    }
    wheel = wheels.best()
    if providers.keys() == {CPU} and wheel.name != "onnxruntime":
        lacking[wheel.variant] = (
            f"it is in another wheel: pip uninstall onnxruntime, then pip install {wheel.typed}"
        )
    return [
        Device(
            variant=variant,
            dimensions={"library_version": onnxruntime.__version__} | hardware.dimensions(variant),
            options={"optimization": tuple(_LEVELS)} | opsets.CHOICES,
            flags=variant != CPU,
            onnx=True,
            usual=variant != "tensorrt",  # It builds an engine for each case.
            lacking=lacking if variant == CPU else {},
        )
        for variant in providers
        if variant not in lacking
    ]


def start(
    model: bytes,
    provider: str,
    flags: Mapping[str, str] = {},
    optimization: str = "all",
    save_to: str = "",
    *,
    weights: Mapping[str, Any] = {},
    alone: bool = True,
) -> Any:
    """An InferenceSession on that provider, which leaves nodes to the CPU only if it is not to be `alone`.

    `save_to` gets the graph as it will run. `weights` are OrtValues for the initializers that are only named.
    """
    if variant_of(provider) in hardware.ON_NVIDIA:
        loading.preload_nvidia()
    options = (_options if weights else _shared_options)(provider, optimization, save_to, alone)
    if weights:
        options.add_external_initializers(list(weights), list(weights.values()))
    # The Python class around this one retries on the CPU, and adds a third to the cost of a small model.
    session = native.InferenceSession(options, model, False, False)
    session.initialize_session([provider], [dict(flags)], set())
    if provider not in session.get_providers():
        raise Unavailable(f"{provider} did not start")
    return session


def _options(provider: str, optimization: str, save_to: str, alone: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # These pay off only over many runs, and DirectML forbids the first.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    options.log_severity_level = _FATAL
    options.graph_optimization_level = _LEVELS[optimization]
    options.optimized_model_filepath = save_to
    if alone and variant_of(provider) != CPU:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return options


_shared_options = lru_cache(4)(_options)
"""A session takes a copy."""


def trouble_with(provider: str, flags: Mapping[str, str] = {}) -> str | None:
    """A wheel lists its providers whether or not their hardware and libraries are there."""
    with loading.captured_log() as log:
        try:
            start(Path(get_example("sigmoid.onnx")).read_bytes(), provider, flags)
        except Exception as error:
            return f"it does not start: {_cause(provider, error, loading.reason(error, log))}"
    return None


def _cause(provider: str, error: Exception, reason: str | None) -> str:
    if reason is None:
        words = " ".join(str(error).split())
        return "its device, driver or libraries are missing" if REFUSAL.search(words) else words[-300:]
    if variant_of(provider) == "cuda" and not reason.startswith("CUDA failure"):
        return f"{reason}. For CUDA's libraries: pip install {wheels.FOR_NVIDIA.typed}"
    return reason
