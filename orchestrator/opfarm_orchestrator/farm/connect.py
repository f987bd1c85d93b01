"""Picks the farm that a command talks to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from opfarm_orchestrator.access.logins import current_login
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.farm.own_runs import OwnRuns
from opfarm_orchestrator.farm.remote import RemoteFarm
from opfarm_orchestrator.home import find_home
from opfarm_suites.errors import BadInput


@contextmanager
def connect(*, local: bool = False, own_only: bool = False) -> Iterator[Farm]:
    """The farm that this home is logged in to; otherwise, or with `local`, this machine alone.

    A command that judges or changes a run passes `own_only`. It then never gets someone else's run on a
    served farm for naming none, nor an imported one in place of the last that this home launched.
    """
    home = find_home()
    farm: Farm
    if not local and (login := current_login(home)):
        farm = RemoteFarm(login, OwnRuns(home, login, strict=own_only))
    else:
        from opfarm_orchestrator.farm.local import LocalFarm

        farm = LocalFarm(home, own_only=own_only)
    with closing(farm):
        yield farm


@contextmanager
def connect_served() -> Iterator[RemoteFarm]:
    """Connects for what makes no sense on one machine, such as inviting another."""
    if (login := current_login(find_home())) is None:
        raise BadInput("this needs a farm. Start one with `opfarm serve`, or use `opfarm login INVITE`.")
    with closing(RemoteFarm(login)) as farm:
        yield farm
