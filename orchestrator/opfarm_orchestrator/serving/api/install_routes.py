"""What a machine with only Python fetches. The credential is an invite, which these do not spend."""

from importlib.resources import files

from fastapi import APIRouter, Response

from opfarm_orchestrator.joining import installer
from opfarm_orchestrator.joining.installer.lines import SCRIPT_PATH
from opfarm_orchestrator.joining.installer.wheel import Wheel


def router(packed: Wheel) -> APIRouter:
    routes = APIRouter(tags=["install"])
    # Read now, so that it stays the running version when the files on disk are upgraded.
    bootstrap = (files(installer) / "bootstrap.py").read_bytes()

    @routes.get(SCRIPT_PATH)
    async def script() -> Response:
        """Installs the wheel, and then joins or logs in: `python3 install.py INVITE`."""
        return Response(bootstrap, media_type="text/x-python")

    @routes.get("/join/wheel")
    async def wheel() -> Response:
        """The coordinator's own opfarm."""
        headers = {"Content-Disposition": f'attachment; filename="{packed.filename}"'}
        return Response(packed.content, media_type="application/zip", headers=headers)

    return routes
