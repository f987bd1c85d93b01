"""Whatever breaks in mid-run, the run ends with exactly one result per case and target."""

import json
import os
import secrets
import signal
import subprocess
import time

import psutil
import pytest

from opfarm_results.records.records import Batch, Result
from opfarm_results.store import Store
from opfarm_results.store.encoding import pack_batch
from tests.support.farms import Farm
from tests.support.homes import eventually
from tests.support.needs import HEARTBEAT_SECONDS, lacks, program

# Two shards' worth. The planted backend stops at each `abs`, of which the first is in mid-shard.
OPERATORS = ["neg"] * 20 + ["abs"] + ["neg"] * 229


def write_suite(home, operators=OPERATORS):
    tests = [
        {
            "name": f"case {number}",
            "graph": {
                "inputs": {
                    "x": {"data": [-number, 2.5], "descriptor": {"shape": [2], "dataType": "float32"}}
                },
                "operators": [{"name": operator, "arguments": [{"input": "x"}], "outputs": "y"}],
            },
        }
        for number, operator in enumerate(operators)
    ]
    (path := home.folder / "suite.json").write_text(json.dumps({"tests": tests}))
    return path


def launch(farm, *arguments, operators=OPERATORS):
    return farm.opfarm(
        "run", "--suite", write_suite(farm.opfarm, operators), "--detach", *arguments
    ).stdout.strip()


def is_at_rest(worker):
    """A backend runs ahead of its slot and its worker. They have caught up once no thread wants a core."""
    try:
        family = [psutil.Process(worker.process.pid), *worker.descendants()]
        threads = [psutil.Process(thread.id) for process in family for thread in process.threads()]
        return all(thread.status() == psutil.STATUS_SLEEPING for _ in range(3) for thread in threads)
    except psutil.NoSuchProcess:
        return False


def in_mid_run(farm, *arguments, home=None):
    worker = farm.join("lab", "--backend", "planted:waits", home=home)
    run = launch(farm, "--timeout", "10m", *arguments)
    eventually((worker.planted / "waiting").exists, "the run to be under way")
    return worker, run


def assert_whole(farm, run):
    report = farm.await_end(run)
    assert report["run"]["state"] == "complete"
    assert [result["status"] for result in report["results"]] == ["pass"] * len(OPERATORS)
    store = Store(farm.opfarm.path)
    stored = sorted(result.case for batch in store.batches(run) for result in batch.results)
    store.close()
    assert stored == list(range(len(OPERATORS)))


def test_a_killed_worker_shows_offline_and_its_jobs_run_when_it_is_back(homes):
    farm = Farm(homes)
    worker, run = in_mid_run(farm)
    identity = farm.worker("lab")["id"]

    worker.worker.kill()
    farm.await_state("lab", "offline")
    assert farm.call("GET", f"/runs/{run}/progress")["workers"][0]["waiting_for"] == "offline"
    (worker.planted / "go").touch()
    worker.start("work")

    assert_whole(farm, run)
    assert farm.worker("lab")["id"] == identity


def test_a_killed_coordinator_takes_its_run_up_again_from_the_spool(homes):
    farm = Farm(homes)
    worker, run = in_mid_run(farm)

    farm.server.kill()
    (worker.planted / "go").touch()
    eventually(lambda: list(worker.path.glob("spool/*/*.json")), "results in the spool")
    farm.serve()

    assert_whole(farm, run)
    eventually(lambda: not list(worker.path.glob("spool/*/*.json")), "the spool to empty")


def test_a_killed_broker_is_restarted_with_its_users(homes):
    farm = Farm(homes)
    worker, run = in_mid_run(farm)
    [redis] = [process for process in farm.server.descendants() if process.name().endswith("-server")]

    redis.kill()
    later = launch(farm)
    (worker.planted / "go").touch()

    assert_whole(farm, run)
    assert_whole(farm, later)


def health(farm):
    with farm.client() as client:
        answer = client.get("/healthz")
    return answer.status_code, answer.json().get("detail")


def test_a_frozen_broker_shows_in_the_health_check_and_is_replaced(homes):
    farm = Farm(homes)
    farm.join("lab", "--backend", "numpy")
    [redis] = [process for process in farm.server.descendants() if process.name().endswith("-server")]
    assert health(farm) == (200, None)

    redis.suspend()
    eventually(lambda: health(farm) == (503, "the broker does not answer"), "the health check to fail")
    run = launch(farm)

    assert_whole(farm, run)
    assert not redis.is_running()
    assert health(farm) == (200, None)


@pytest.fixture
def namespace():
    """A host of its own behind a veth pair, in the range that RFC 2544 sets aside for tests."""
    ip = program("ip", package="iproute2")
    name, subnet = f"opf{secrets.token_hex(3)}", f"198.18.{secrets.randbelow(256)}"

    def run(*words):
        return subprocess.run([ip, *" ".join(words).split()], capture_output=True).returncode

    if run(f"netns add {name}-c"):
        lacks("the right to make network namespaces")
    try:
        for command in (
            f"netns add {name}-w",
            f"-n {name}-c link add cable type veth peer name cable netns {name}-w",
            f"-n {name}-c address add {subnet}.1/30 dev cable",
            f"-n {name}-w address add {subnet}.2/30 dev cable",
            *(f"-n {name}-{side} link set {link} up" for side in "cw" for link in ("lo", "cable")),
        ):
            assert run(command) == 0, command
        yield [ip, "netns", "exec", f"{name}-c"], [ip, "netns", "exec", f"{name}-w"], f"{subnet}.1"
    finally:
        run(f"netns delete {name}-c")
        run(f"netns delete {name}-w")


def test_a_partition_that_heals_loses_nothing(homes, namespace):
    nft = program("nft", package="nftables")
    program("valkey-server", "redis-server", package="redis-server")
    coordinator, worker = homes("coordinator"), homes("lab")
    coordinator.prefix, worker.prefix, address = namespace

    def block(rule):
        chain = f"type filter hook input priority 0; iifname cable {rule} drop;"
        table = f"table inet cut {{ chain inbound {{ {chain} }}; }}"
        subprocess.run([*coordinator.prefix, nft, table], check=True)

    def heal():
        subprocess.run([*coordinator.prefix, nft, "delete table inet cut"], check=True)

    server = coordinator.start("serve", "--listen", "0.0.0.0:8470", "--advertise", address)
    eventually(lambda: "Add a machine" in server.stderr, "the coordinator")
    invite = eventually(lambda: coordinator("invite", status=None).stdout, "an answer").splitlines()[-1]
    block("tcp dport 8471")
    refusal = worker("join", invite, "--backend", "planted:waits", status=2).stderr
    assert f"broker at {address} port 8471: no answer" in refusal
    heal()
    joined = worker.start("join", invite, "--backend", "planted:waits")
    eventually(lambda: "working" in joined.stderr, "the worker")
    suite = write_suite(coordinator)
    first = coordinator("run", "--suite", suite, "--detach", "--timeout", "10m").stdout.strip()
    eventually((worker.planted / "waiting").exists, "the run to be under way")

    block("")
    (worker.planted / "go").touch()
    second = coordinator("run", "--suite", suite, "--detach", "--absent").stdout.strip()
    time.sleep(3 * HEARTBEAT_SECONDS)  # It cannot show much sooner, and asking is dear.
    eventually(lambda: "offline" in coordinator("workers").stdout, "the partition to show")
    heal()

    for run in (first, second):
        coordinator("wait", run)
        assert list(coordinator.statuses(run).values()) == ["pass"] * len(OPERATORS)


def test_a_report_delivered_twice_counts_once_and_a_peers_is_refused(homes):
    farm = Farm(homes)
    worker, run = in_mid_run(farm)
    peer = homes("peer")
    peer("join", farm.invite(), "--backend", "numpy", "--no-work")
    store = Store(farm.opfarm.path)
    target, blob = store.run(run).targets[0].id, store.shard_blob(run, 0)
    forged = Batch(id="f" * 32, run=run, target=target, shard=0, results=[Result(case=0, outcome="crash")])

    with farm.client(peer) as client:
        refusal = client.post("/api/v1/worker/batches", content=pack_batch(forged))
        assert refusal.status_code == 403
        assert "to report" in refusal.json()["detail"]
        assert client.get(f"/api/v1/worker/blobs/{blob}").status_code == 403
    (worker.planted / "go").touch()
    farm.await_end(run)
    with farm.client(worker) as client:
        for batch in (*store.batches(run), forged):
            assert client.post("/api/v1/worker/batches", content=pack_batch(batch)).status_code == 204
    store.close()

    assert_whole(farm, run)
    assert farm.metric("opfarm_results_total") == len(OPERATORS)


def test_a_full_disk_under_the_spool_costs_no_result(homes):
    farm, home = Farm(homes), homes("lab")
    (spool := home.path / "spool").mkdir(parents=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4k", "full", spool], capture_output=True
    ).returncode:
        lacks("the right to mount a small file system")
    try:
        (spool / "ballast").write_bytes(bytes(4096))
        worker, run = in_mid_run(farm, home=home)
        (worker.planted / "go").touch()

        assert_whole(farm, run)
        assert "No space left on device" in worker.worker.stderr
    finally:
        subprocess.run(["umount", "--lazy", spool], check=True)


def test_a_laptop_that_sleeps_gets_neither_a_timeout_nor_quarantine(homes):
    farm = Farm(homes)
    worker, run = in_mid_run(farm, "--timeout", "6s")
    pids = [worker.worker.process.pid, *(process.pid for process in worker.worker.descendants())]

    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(8)
    os.kill(pids[0], signal.SIGCONT)
    eventually(lambda: "handing a job back" in worker.worker.stderr, "the job to be handed back")
    (worker.planted / "go").touch()

    assert_whole(farm, run)
    assert "quarantined" not in worker.worker.stderr


def test_a_job_that_keeps_killing_its_worker_is_given_up_and_named(homes):
    farm = Farm(homes)
    home = farm.join("lab", "--backend", "planted:kills-worker")
    run = launch(farm)

    def restart_until_the_end():
        if home.worker.process.poll() is not None:
            home.worker = home.start("work")
        return farm.call("GET", "/run")["state"] != "running"

    eventually(restart_until_the_end, "the run", 300)
    report = farm.await_end(run)

    assert report["run"]["state"] == "incomplete"
    assert {result["status"] for result in report["results"]} == {"pass", "error"}
    [culprit] = [result for result in report["results"] if result["operator"] == "abs"]
    assert "died 3 times while running its job (shard 0)" in culprit["detail"]


def test_a_case_that_takes_its_measuring_process_along_costs_little_and_the_run_goes_on(homes):
    farm = Farm(homes)
    farm.join("lab", "--backend", "planted:kills-slot", "--slots", 1)
    run = launch(farm, operators=["abs", *["neg"] * 20])

    lost, *others = sorted(farm.await_end(run)["results"], key=lambda result: result["operator"])

    assert (lost["operator"], lost["status"]) == ("abs", "error")
    assert "before it had measured this case: the process died of SIGKILL" in lost["detail"]
    assert [result["status"] for result in others] == ["pass"] * 20


def test_one_target_fills_all_of_a_workers_slots(homes):
    farm = Farm(homes)
    worker = farm.join("lab", "--backend", "planted:waits", "--slots", 3)
    run = launch(farm, "--timeout", "10m", operators=["abs"] * 1000)

    eventually(lambda: len(list(worker.planted.glob("waiting-*"))) == 3, "three backends at work at once")
    (worker.planted / "go").touch()

    assert [result["status"] for result in farm.await_end(run)["results"]] == ["pass"] * 1000
    assert len(list(worker.planted.glob("waiting-*"))) == 3


def test_a_device_that_only_one_process_can_open_is_not_quarantined(homes):
    farm, home = Farm(homes), homes("lab")
    (home.planted / "exclusive").touch()
    farm.join("lab", "--backend", "planted:waits", "--slots", 2, home=home)
    run = launch(farm, "--timeout", "10m")

    eventually((home.planted / "refused").exists, "a second instance to be refused")
    (home.planted / "go").touch()

    assert_whole(farm, run)
    assert "quarantined" not in home.worker.stderr


def test_a_worker_that_stays_away_leaves_missing_results_and_resume_fills_only_those(homes):
    farm = Farm(homes)
    (lab := homes("lab")).env["OPFARM_SLOTS"] = "1"  # A second slot might get to the second shard.
    worker, run = in_mid_run(farm, "--patience", "1s", home=lab)
    eventually(lambda: is_at_rest(worker.worker), "the cases before the waiting one to be measured")

    worker.worker.process.terminate()
    assert "Results are missing: lab" in farm.opfarm("wait", run, status=3).stderr
    before = farm.opfarm.statuses(run)
    assert list(before.values()).count("pass") == OPERATORS.index("abs")
    assert set(before.values()) == {"pass", "missing"}

    (worker.planted / "go").touch()
    worker.start("work")
    farm.await_state("lab", "idle")
    farm.opfarm("resume", run)
    assert_whole(farm, run)


def test_a_broken_target_is_quarantined_keeps_its_crash_and_comes_back(homes):
    farm = Farm(homes)
    worker = farm.join("lab", "--backend", "planted:breaks")
    run = launch(farm, operators=["neg", "abs", "neg"])

    eventually(lambda: farm.worker("lab")["quarantined"], "the quarantine")
    (worker.planted / "mended").touch()
    assert "fell off the bus" in farm.opfarm("workers").stdout
    (worker.planted / "broken").unlink()

    statuses = [result["status"] for result in farm.await_end(run)["results"]]
    assert sorted(statuses) == ["crash", "pass", "pass"]
    assert farm.worker("lab")["quarantined"] == []
