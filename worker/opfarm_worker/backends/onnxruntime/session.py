"""One target: an execution provider, on which each case is a model of its own."""

import secrets
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypedDict, Unpack

from onnxruntime.capi import _pybind_state as native  # type: ignore[import-untyped]

from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Float16Mode, ForeignError, Outputs, Setup, Unavailable, Unsupported
from opfarm_worker.backends.onnxruntime import hardware, providers, values
from opfarm_worker.translation.onnx import opsets
from opfarm_worker.translation.onnx.model import Model, translate
from opfarm_worker.translation.onnx.precision import float16_mode
from opfarm_worker.translation.onnx.refusals import OPTIMISER_FAULT, REFUSAL

_KEPT_SESSIONS = 16
_SMALL_ELEMENTS = 2**18
_MOST_SAVED_BYTES = 2**30
"""A larger model is not saved to see how it computes float16."""


class _ForModel(TypedDict, total=False):
    weights: Mapping[str, Any]
    alone: bool


class OptimiserError(ForeignError):
    """The runtime refused a graph only after it had rewritten it."""


class ProviderSession:
    def __init__(self, setup: Setup) -> None:
        self._provider = providers.present()[setup.device.variant]
        self._flags = hardware.flags(setup.device.variant) | setup.flags
        self._optimization = setup.options.get("optimization", "all")
        self._opset = opsets.chosen(setup.options)
        # Only the CPU provider is given casts: on another they would be a fallback, which is off.
        self._casts = setup.device.variant == providers.CPU
        # Many cases differ only in their values, and a small model costs far more to load than to run.
        self._load_small = lru_cache(_KEPT_SESSIONS)(self._load)
        if setup.flags and (trouble := providers.trouble_with(self._provider, self._flags)):
            raise Unavailable(trouble)

    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        model = translate(graph, inputs, self._opset, weights_outside=True)
        tensors = graph.types.values()
        small = not graph.onnx and sum(tensor.size for tensor in tensors) <= _SMALL_ELEMENTS
        find_mode = self._casts and any(tensor.dtype in FLOATS_16 for tensor in tensors)
        try:
            if small:
                session, mode = self._load_small(model.serialized, find_mode)
            else:
                find_mode &= sum(tensor.nbytes for tensor in tensors) <= _MOST_SAVED_BYTES
                session, mode = self._load(model.serialized, find_mode, **_for_model(model))
            results = values.run(session, model)
        except Exception as error:
            if (refusal := _refusal(error)) is None:
                raise
            lack = refusal if self._optimization == "disabled" else self._refusal_unoptimised(model)
            if lack is None:
                raise OptimiserError(f"{OPTIMISER_FAULT}: {refusal}") from None
            raise Unsupported(lack) from None
        arrays = model.finish(dict(zip(model.outputs.values(), results, strict=True)))
        return Outputs(arrays, mode, model.decomposed)

    def reset(self) -> None:
        self._load_small.cache_clear()

    def close(self) -> None:
        self.reset()

    def _refusal_unoptimised(self, model: Model) -> str | None:
        try:
            settings = (self._provider, self._flags, "disabled")
            values.run(providers.start(model.serialized, *settings, **_for_model(model)), model)
        except Exception as error:
            if (refusal := _refusal(error)) is None:
                raise
            return refusal
        return None

    def _load(
        self, model: bytes, find_mode: bool, **more: Unpack[_ForModel]
    ) -> tuple[Any, Float16Mode | None]:
        settings = (self._provider, self._flags, self._optimization)
        if not find_mode:
            return providers.start(model, *settings, **more), None
        optimised = Path(tempfile.gettempdir(), f"opfarm-{secrets.token_hex(16)}.onnx")
        optimised.touch(0o600)  # It may hold a private model's weights.
        try:
            session = providers.start(model, *settings, str(optimised), **more)
            return session, float16_mode(optimised.read_bytes())
        finally:
            optimised.unlink(missing_ok=True)


def _for_model(model: Model) -> _ForModel:
    return {"weights": values.weights_of(model), "alone": model.alone} if model.graph.onnx else {}


def _refusal(error: Exception) -> str | None:
    """The words with which the runtime declined a model, or None if it failed in another way."""
    if words := REFUSAL.search(str(error)):
        return words[0]
    return str(error).rpartition(" : ")[2] if isinstance(error, native.NotImplemented) else None
