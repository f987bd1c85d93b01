"""On Windows, under Wine, nothing that opfarm has started outlives a process that is killed outright."""

import re
import subprocess
from contextlib import closing

import pytest

from tests.acceptance.systems.waiting import PATIENCE, await_work
from tests.support.farms import Farm, free_port
from tests.support.homes import eventually
from tests.support.needs import program
from tests.support.systems.windows import WindowsHome

HANG = ("--suite=quick", "--case=abs/float32/ordinary", "--backend=planted:hangs", "--timeout=10m")


@pytest.fixture
def windows(tmp_path):
    with closing(WindowsHome(tmp_path / "windows")) as home:
        (home.planted / "holds-the-lock").touch()  # Such a child cannot notice that it is alone.
        yield home


@pytest.fixture
def broker(tmp_path):
    """Windows has no broker of its own, so its coordinator is given one that runs on Linux."""
    port, server = free_port(), program("valkey-server", "redis-server", package="redis-server")
    command = [server, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", "secret"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        yield f"redis://default:secret@127.0.0.1:{port}"
        process.kill()


def assert_all_end_with(home, command, others):
    """Kills the process of that command. `others` are the last words of the command lines beneath it."""
    eventually((home.planted / "hanging").exists, "the backend to hang", PATIENCE)
    words = {process: re.findall(r"\w+", " ".join(process.cmdline())) for process in home.processes()}
    assert others <= {each[-1] for each in words.values()}
    (victim,) = (process for process, each in words.items() if command in each)

    victim.kill()

    eventually(lambda: not home.processes(), "every other process to end", 60)


def test_a_killed_worker_takes_its_slots_and_their_children_with_it(homes, windows):
    farm = Farm(homes)
    farm.join("windows", "--backend=planted:hangs", "--slots=1", home=windows, wait=False)
    await_work(windows.worker)
    farm.await_state("windows", "idle")
    farm.opfarm("run", *HANG, "--detach")

    assert_all_end_with(windows, "join", {"measurer", "child"})


def test_a_killed_coordinator_takes_its_own_worker_with_it(windows, broker):
    server = windows.start("serve", f"--listen=127.0.0.1:{free_port()}", f"--broker={broker}", "--work")
    await_work(server)
    windows("run", *HANG, "--detach")

    assert_all_end_with(windows, "serve", {"work", "measurer", "child"})
