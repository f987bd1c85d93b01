"""ONNX Runtime, with a target for each execution provider that its installed wheel can start."""

import os
from importlib.util import find_spec

from opfarm_worker.backend import Backend, Device, Session, Setup, Unavailable
from opfarm_worker.backends.onnxruntime import wheels
from opfarm_worker.translation.onnx import require_onnx

# The official builds otherwise report every session to Microsoft. It is read at import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class OnnxRuntimeBackend:
    def devices(self) -> list[Device]:
        if not find_spec("onnxruntime"):
            raise Unavailable(f'it is not installed: pip install "opfarm[onnx]" {wheels.best().typed}')
        require_onnx()
        from opfarm_worker.backends.onnxruntime import providers

        return providers.devices()

    def open(self, setup: Setup) -> Session:
        from opfarm_worker.backends.onnxruntime.session import ProviderSession

        return ProviderSession(setup)


BACKEND: Backend = OnnxRuntimeBackend()
