"""WGSL compute kernels, on every adapter that wgpu finds."""

from collections.abc import Iterable

from opfarm_worker.backend import Backend, Device, Session, Setup
from opfarm_worker.backends.kernel_session import KernelSession
from opfarm_worker.backends.wgpu import adapters
from opfarm_worker.backends.wgpu.runtime import Runtime
from opfarm_worker.backends.wgpu.user_kernel import WgslKernel
from opfarm_worker.backends.wgpu.user_shader import ShaderSession
from opfarm_worker.lowering.session import ProgramSession, mode_in
from opfarm_worker.protocol.shader import is_shader, read_shader


class WgpuBackend:
    def devices(self) -> Iterable[Device]:
        return [device for device, _ in adapters.discover()]

    def open(self, setup: Setup) -> Session:
        mode = mode_in(setup.options)
        adapter = adapters.find(setup.device)
        runtime = Runtime(adapter)
        # Only pipelines outlive a program, and they depend on no case, so there is nothing to reset.
        stock = ProgramSession(runtime.execute, float16=mode, staged=True, close=runtime.close)
        kernel = setup.kernel
        if kernel and is_shader(kernel.name):
            shader = read_shader(kernel.path.read_bytes())
            return ShaderSession(stock, kernel.call.operator, shader, adapter, mode)
        if kernel:
            return KernelSession(stock, kernel, WgslKernel(runtime.device, kernel), mode)
        return stock


BACKEND: Backend = WgpuBackend()
