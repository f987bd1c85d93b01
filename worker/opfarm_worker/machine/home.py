"""Where this machine keeps opfarm's state. Child processes find it by the same rule."""

from pathlib import Path

import platformdirs

from opfarm_worker.machine.environment import setting


def home_path() -> Path:
    """`OPFARM_HOME`, or else the platform's data folder. It may not exist yet."""
    if given := setting("OPFARM_HOME"):
        return Path(given).expanduser().absolute()
    return platformdirs.user_data_path("opfarm", appauthor=False)
