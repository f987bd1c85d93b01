"""PyTorch, with a target for each kind of device that its installed build can use."""

from importlib.util import find_spec

from opfarm_worker.backend import Backend, Device, Session, Setup, Unavailable
from opfarm_worker.backends.torch.devices import devices
from opfarm_worker.backends.torch.session import TorchSession


class TorchBackend:
    def devices(self) -> list[Device]:
        if not find_spec("torch"):
            raise Unavailable('it is not installed: pip install "opfarm[torch]"')
        return devices()

    def open(self, setup: Setup) -> Session:
        return TorchSession(setup)


BACKEND: Backend = TorchBackend()
