"""What `workers upgrade` does and prints."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opfarm_orchestrator.cli import output
from opfarm_results.text import printable

if TYPE_CHECKING:
    from opfarm_orchestrator.farm.remote import RemoteFarm


def upgrade_workers(farm: "RemoteFarm", names: Sequence[str]) -> bool:
    """Returns whether all of them now have the coordinator's version."""
    from opfarm_orchestrator.access.conditions import Stage, Upgrade

    going = (Stage.DRAINING, Stage.INSTALLING)
    latest = {each.worker: each for each in farm.upgrade(names)}
    if not latest:
        output.note("The farm has no workers.")
    if any(each.stage in going for each in latest.values()):
        output.note("The upgrades go on if you stop this command.")
    said: set[Upgrade] = set()
    while waiting := [each for each in latest.values() if each.stage in going]:
        for each in waiting:
            if each not in said:
                output.note(f"{each.worker} is {each.stage}.")
        said.update(waiting)
        time.sleep(1)
        known = {each.worker: each for each in farm.upgrades()}
        for name in (each.worker for each in waiting):
            forgotten = Upgrade(worker=name, stage=Stage.FAILED, detail="the coordinator was restarted")
            latest[name] = known.get(name, forgotten)
    for each in latest.values():
        print(printable(f"{each.worker}: {each.stage}: {each.detail.rstrip('.')}."))
    return all(each.stage in (Stage.CURRENT, Stage.UPGRADED) for each in latest.values())
