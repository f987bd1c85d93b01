"""A worker's home is copied, as a cloned VM's is. Only one of the two ever works under its name."""

import copy
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from opfarm_orchestrator.joining.enrollment import enrolled
from opfarm_results.records.records import Batch
from opfarm_worker.link.claims import Claims, Copied
from opfarm_worker.link.https import HttpsUplink
from opfarm_worker.machine.reading import file_text
from opfarm_worker.protocol.messages import Heartbeat
from opfarm_worker.protocol.uplink import Unreachable
from tests.acceptance.test_farm_faults import assert_whole, in_mid_run
from tests.support.farms import Farm
from tests.support.homes import eventually
from tests.support.needs import lacks, program

HOW = "opfarm join INVITE --name NEW_NAME"


def copy_of(home, homes, name="clone"):
    clone = homes(name)
    shutil.copytree(home.path, clone.path)
    return clone


def start(farm, home, name="lab"):
    home.worker = home.start("work")
    eventually(lambda: "working" in home.worker.stderr or home.worker.process.poll(), "the worker")
    assert home.worker.process.poll() is None, home.worker.stderr
    farm.await_state(name, "idle")


def stop(farm, home, name="lab"):
    home.worker.process.send_signal(signal.SIGTERM)
    home.worker.process.wait(60)
    farm.await_state(name, "offline")


def test_a_copy_made_in_mid_run_takes_no_job_and_is_enrolled_as_it_is_told(homes):
    farm = Farm(homes)
    worker, run = in_mid_run(farm)
    clone = copy_of(worker, homes)

    said = clone("work", status=2).stderr

    assert "a copy of the worker lab's: that worker is running elsewhere" in said
    assert HOW in said
    assert not list(clone.planted.iterdir())
    (worker.planted / "go").touch()
    assert_whole(farm, run)
    assert "a worker died" not in farm.server.stderr

    stop(farm, worker)
    assert HOW in clone("work", status=2).stderr

    farm.join("lab-2", home=clone)
    start(farm, worker)
    ours, theirs = farm.worker("lab"), farm.worker("lab-2")
    assert ours["id"] != theirs["id"]
    assert [target["spec"] for target in theirs["targets"]] == ["planted:waits"]


def test_of_the_homes_made_from_one_image_only_the_first_to_start_is_the_worker(homes):
    farm, image = Farm(homes), homes("image")
    image("join", farm.invite(), "--name", "lab", "--backend", "numpy", "--no-work")
    first, second, third, fourth = (copy_of(image, homes, name) for name in "abcd")

    assert "as named" in third("join", farm.invite(), "--name", "named", "--no-work").stderr
    assert "already the worker lab" in image("join", farm.invite(), "--name", "new", status=2).stderr
    start(farm, first)
    stop(farm, first)
    farm.server.kill()
    farm.serve()

    assert "started elsewhere since the copy was made" in second("work", status=2).stderr
    fourth("join", farm.invite(), "--no-work")
    first("join", farm.invite(), "--no-work")
    ids = [enrolled(home.path).id for home in (image, first, third, fourth)]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_a_home_that_is_restarted_restored_or_moved_is_still_the_worker(homes):
    farm = Farm(homes)
    worker = farm.join("lab", "--backend", "numpy")
    identity = farm.worker("lab")["id"]
    backup = copy_of(worker, homes, "backup")

    worker.worker.kill()
    start(farm, worker)
    stop(farm, worker)

    shutil.rmtree(worker.path)
    shutil.copytree(backup.path, worker.path)
    start(farm, worker)
    stop(farm, worker)

    moved = homes("moved")
    worker.path.rename(moved.path)
    start(farm, moved)

    assert [each["id"] for each in farm.call("GET", "/workers")] == [identity]
    farm.opfarm("run", "--case", "neg/float32/*", "--check")


def test_a_running_worker_outlives_the_restoring_of_its_coordinator(homes):
    farm = Farm(homes)
    worker = homes("lab")
    worker("join", farm.invite(), "--name", "lab", "--backend", "numpy", "--no-work")
    worker("join", farm.invite(), "--no-work")
    farm.server.end()
    backup = copy_of(farm.opfarm, homes, "backup")
    farm.serve()
    start(farm, worker)

    farm.server.end()
    shutil.rmtree(farm.opfarm.path)
    backup.path.rename(farm.opfarm.path)
    farm.serve()

    farm.await_state("lab", "idle")
    farm.opfarm("run", "--case", "neg/float32/*", "--check")


def test_a_clone_of_the_running_process_is_found_out_and_delivers_nothing(homes):
    """Copying the uplink's state stands in for a snapshot that holds a VM's memory."""
    farm, home = Farm(homes), homes("lab")
    home("join", farm.invite(), "--name", "lab", "--backend", "numpy", "--no-work")
    saved, beat = enrolled(home.path), Heartbeat(incarnation="1", slots=1)
    with closing(HttpsUplink(saved.login, Claims(home.path, saved.id, saved.name))) as original:
        original.claim()
        original.heartbeat(beat)
        clone = copy.copy(original)
        original.heartbeat(beat)

        with ThreadPoolExecutor() as pool:
            cloned = pool.submit(clone.heartbeat, beat)
            eventually(lambda: original.heartbeat(beat) and cloned.done(), "the ruling")

        with pytest.raises(Copied, match="running elsewhere"):
            cloned.result()
        with pytest.raises(Unreachable, match="holds its identity"):
            clone.deliver(Batch(id="f" * 32, run="any", target="any", shard=0, results=()))


def on_another_machine(home):
    """Its commands get a host name and a machine id of their own, in namespaces of their own."""
    (machine_id := home.folder / "machine-id").write_text("f" * 32)
    script = 'hostname other && mount --bind "$0" /etc/machine-id && exec "$@"'
    home.prefix = [program("unshare", package="util-linux"), "-rum", "sh", "-c", script, str(machine_id)]
    trial = subprocess.run([*home.prefix, "true"], capture_output=True)
    if trial.returncode or not file_text("/etc/machine-id").strip():
        lacks("a machine id, and the right to make namespaces")


def test_another_machine_is_refused_even_while_the_original_is_off(homes):
    farm = Farm(homes)
    worker = farm.join("lab", "--backend", "numpy")
    stop(farm, worker)
    clone = copy_of(worker, homes)
    on_another_machine(clone)

    assert "that worker is another machine" in clone("work", status=2).stderr
    start(farm, worker)


def test_a_coordinator_that_moves_to_another_machine_is_a_new_worker_there(homes):
    farm = Farm(homes, "--work")
    [old] = eventually(lambda: [w for w in farm.call("GET", "/workers") if w["state"] == "idle"], "a worker")
    farm.server.end()
    on_another_machine(farm.opfarm)

    farm.serve()

    farm.await_state("other", "idle")
    assert farm.worker("other")["id"] != old["id"]
