import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from opfarm_suites.errors import BadInput
from opfarm_worker.environments.cache import EnvironmentCache
from opfarm_worker.protocol.environments import Environment

OTHER_PROCESS = """
import pathlib, sys
from tests.worker.environments.test_cache import Disk
def wait():
    print(flush=True)
    sys.stdin.read()
disk = Disk(pathlib.Path(sys.argv[1]))
with disk.held(1, midway=wait if sys.argv[2] == "installing" else bool):
    wait()
"""


class Disk:
    """It has room for two environments."""

    def __init__(self, folder):
        self.folder, self.made = folder, []
        self.cache = EnvironmentCache(folder, 250)

    def held(self, number, *, midway=bool, sound=True):
        def install(folder, _):
            folder.mkdir()
            (folder / f"{number}.py").write_bytes(bytes(100))
            midway()
            self.made.append(number)

        return self.cache.held(
            Environment(runtime="jax", version=str(number)), install, lambda _: sound, bool
        )

    def use(self, *numbers, **options):
        for number in numbers:
            with self.held(number, **options) as folder:
                assert (folder / f"{number}.py").exists()
            for each in self.folder.glob("[0-9a-f]*"):  # A file system's clock may be coarse.
                os.utime(each, (each.stat().st_mtime - 10,) * 2)

    @property
    def present(self):
        return {int(path.stem) for path in self.folder.rglob("*.py")}


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path / "environments")


def other_process(disk, stage):
    command = [sys.executable, "-c", OTHER_PROCESS, disk.folder, stage]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    return process


def test_it_is_made_once_however_many_ask(disk):
    def use(_):
        with disk.held(1) as folder:
            return folder

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(use, range(4)))) == 1
    assert disk.made == [1]


def test_the_least_recently_used_goes(disk):
    disk.use(1, 2, 1, 3)

    assert (disk.made, disk.present) == ([1, 2, 3], {1, 3})


def test_what_another_process_uses_stays_until_that_is_killed(disk):
    with other_process(disk, "using") as process:
        disk.use(2, 3, 4)
        assert disk.present == {1, 4}
        process.kill()

    disk.use(5)
    assert disk.present == {4, 5}


def test_a_killed_install_is_never_used_and_is_cleared_away(disk):
    with other_process(disk, "installing") as process:
        disk.use(2)
        assert disk.present == {1, 2}
        process.kill()

    disk.use(1)
    assert disk.made == [2, 1]
    assert not list(disk.folder.glob("*.partial"))


def test_a_failed_install_leaves_nothing(disk):
    with pytest.raises(ZeroDivisionError):
        disk.use(1, midway=lambda: 1 / 0)

    assert not disk.present


def test_one_that_lacks_a_dependency_by_now_is_made_anew(disk):
    disk.use(1)
    disk.use(1, sound=False)

    assert disk.made == [1, 1]


def test_a_bound_that_is_no_number_is_named(tmp_path):
    os.environ["OPFARM_ENVIRONMENT_CACHE_GIB"] = "20G"

    with pytest.raises(BadInput, match="OPFARM_ENVIRONMENT_CACHE_GIB must be a number of GiB"):
        EnvironmentCache.of_home(tmp_path)
