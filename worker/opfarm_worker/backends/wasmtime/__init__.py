"""The control: C kernels, compiled to WebAssembly and run by wasmtime."""

from collections.abc import Iterable
from importlib.metadata import version

from opfarm_worker.backend import Backend, Device, Float16Mode, Session, Setup
from opfarm_worker.backends.kernel_session import KernelSession
from opfarm_worker.backends.wasmtime.runtime import Runtime, module_path
from opfarm_worker.backends.wasmtime.user_kernel import WasmKernel
from opfarm_worker.lowering.session import ProgramSession, mode_in

# Relaxed SIMD may give other bits on another CPU, so it is no control, and runs only when named.
_IS_USUAL = {"scalar": True, "simd": True, "relaxed-simd": False}


class WasmtimeBackend:
    def devices(self) -> Iterable[Device]:
        dimensions = {"library_version": version("wasmtime")}
        options = {"float16": tuple(mode.value for mode in Float16Mode)}
        for variant in _IS_USUAL:
            module_path(variant)
        return [
            Device(
                variant=variant,
                dimensions=dimensions,
                options=options,
                kernels="wasm",
                strided=True,
                usual=usual,
            )
            for variant, usual in _IS_USUAL.items()
        ]

    def open(self, setup: Setup) -> Session:
        mode = mode_in(setup.options)
        compiled = WasmKernel(setup.kernel) if setup.kernel else None
        runtime = Runtime(setup.device.variant)
        stock = ProgramSession(
            runtime.execute, float16=mode, staged=True, reset=runtime.reset, close=runtime.close
        )
        return KernelSession(stock, setup.kernel, compiled, mode) if setup.kernel and compiled else stock


BACKEND: Backend = WasmtimeBackend()
