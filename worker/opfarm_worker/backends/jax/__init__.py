"""JAX, with a target for each platform that it can start."""

from importlib.util import find_spec

from opfarm_worker.backend import Backend, Device, Session, Setup, Unavailable
from opfarm_worker.backends.jax.devices import devices
from opfarm_worker.backends.jax.session import JaxSession


class JaxBackend:
    def devices(self) -> list[Device]:
        if not find_spec("jax"):
            raise Unavailable('it is not installed: pip install "opfarm[jax]"')
        return devices()

    def open(self, setup: Setup) -> Session:
        return JaxSession(setup)


BACKEND: Backend = JaxBackend()
