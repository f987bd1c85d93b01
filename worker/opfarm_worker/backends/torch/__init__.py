"""PyTorch, with a target for each kind of device that its installed build can use."""

from opfarm_worker.backend import Backend, Device, Session, Setup
from opfarm_worker.backends.torch.devices import devices
from opfarm_worker.backends.torch.session import TorchSession


class TorchBackend:
    def devices(self) -> list[Device]:
        return devices()

    def open(self, setup: Setup) -> Session:
        return TorchSession(setup)


BACKEND: Backend = TorchBackend()
