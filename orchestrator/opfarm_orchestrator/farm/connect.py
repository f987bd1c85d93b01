"""Picks the farm that a command talks to. `--help` imports this, so each farm is imported when it is used."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from opfarm_orchestrator.farm.farm import Farm
    from opfarm_orchestrator.farm.remote import RemoteFarm


@contextmanager
def connect(*, local: bool = False, own_only: bool = False) -> Iterator["Farm"]:
    """The farm that this home is logged in to; otherwise, or with `local`, this machine alone.

    A command that judges or changes a run passes `own_only`. It then never gets someone else's run on a
    served farm for naming none, nor an imported one in place of the last that this home launched.
    """
    from opfarm_orchestrator.home import find_home

    farm: Farm | None = None if local else _served(own_only)
    if farm is None:
        from opfarm_orchestrator.farm.local import LocalFarm

        farm = LocalFarm(find_home(), own_only=own_only)
    with closing(farm):
        yield farm


def connect_served() -> closing["RemoteFarm"]:
    """Connects for what makes no sense on one machine, such as inviting another."""
    if (farm := _served(own_only=False)) is None:
        raise BadInput("this needs a farm. Start one with `opfarm serve`, or use `opfarm login INVITE`.")
    return closing(farm)


def _served(own_only: bool) -> "RemoteFarm | None":
    from opfarm_orchestrator.access.logins import current_login
    from opfarm_orchestrator.farm.own_runs import OwnRuns
    from opfarm_orchestrator.farm.remote import RemoteFarm
    from opfarm_orchestrator.home import find_home

    login = current_login(home := find_home())
    return RemoteFarm(login, OwnRuns(home, login, strict=own_only)) if login else None
