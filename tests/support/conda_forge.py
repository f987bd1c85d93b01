"""Programs that Debian lacks, from conda-forge. Each is fetched once on a machine."""

import shutil

from tests.support.needs import lacks
from tests.support.systems.installing import fetch
from tests.support.wheels import cached

_PACKAGES = {"pwsh": "powershell=7", "docker-compose": "docker-compose", "actionlint": "actionlint"}


def create(folder, package, *options):
    """Makes an environment that holds the package."""
    micromamba = shutil.which("micromamba") or lacks(f"micromamba, to fetch {package} from conda-forge")
    fetch(
        f"{package} from conda-forge",
        *(micromamba, "create", "--yes", "--prefix", folder, "--root-prefix", folder.with_name("downloads")),
        *("--override-channels", "--channel=conda-forge", *options, package),
    )


def program(name):
    return shutil.which(name) or cached(name, lambda folder: create(folder, _PACKAGES[name])) / "bin" / name
