"""Overload delays work, and never repeats it."""

import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from opfarm_orchestrator.coordination.fleet import MISSED_HEARTBEATS
from opfarm_orchestrator.serving.api.delivery_queue import FULL
from opfarm_results.records.records import Batch
from opfarm_results.store import Store
from opfarm_results.store.encoding import pack_batch
from opfarm_worker.link.https import API
from tests.acceptance.test_farm_faults import assert_whole, in_mid_run, launch
from tests.support.farms import Farm
from tests.support.homes import eventually
from tests.support.needs import HEARTBEAT_SECONDS


def test_a_coordinator_that_was_stopped_repeats_no_job_and_still_notices_a_death(homes):
    farm = Farm(homes)
    workers = [farm.join(name, "--backend", "planted:waits", "--slots", 1) for name in ("a", "b")]
    run = launch(farm, "--pool", "--timeout", "10m", operators=["abs"] * 400)
    for worker in workers:
        eventually((worker.planted / "waiting").exists, "each member to have a job")
    jobs = farm.metric("opfarm_jobs_total")

    # The workers stop too, so that no heartbeat happens to be read before the first deadline is.
    stopped = [farm.server.process, *(worker.worker.process for worker in workers)]
    for process in stopped:
        process.send_signal(signal.SIGSTOP)
    time.sleep((MISSED_HEARTBEATS + 1) * HEARTBEAT_SECONDS)
    farm.server.process.send_signal(signal.SIGCONT)
    listed = farm.call("GET", "/workers")
    workers[0].worker.process.send_signal(signal.SIGCONT)

    assert [worker["state"] for worker in listed] == ["busy", "busy"]
    assert farm.metric("opfarm_lag_seconds_total") >= MISSED_HEARTBEATS * HEARTBEAT_SECONDS
    assert (farm.metric("opfarm_jobs_total"), farm.metric("opfarm_leases_lost_total")) == (jobs, 0)

    (workers[0].planted / "go").touch()
    assert [result["status"] for result in farm.await_end(run)["results"]] == ["pass"] * 400
    assert farm.worker("b")["state"] == "offline"


def test_a_worker_whose_results_are_deferred_is_heard_meanwhile_and_runs_nothing_twice(homes):
    farm = Farm(homes)
    (lab := homes("lab")).env["OPFARM_SLOTS"] = "1"  # It then delivers nothing before the queue is full.
    worker, run = in_mid_run(farm, home=lab)
    with closing(Store(farm.opfarm.path)) as store:
        target, shards = store.run(run).targets[0].id, len(store.shard_sizes(run))
    filler = pack_batch(Batch(id="f" * 32, run=run, target=target, shard=99, results=()))

    with (
        farm.client(worker) as one,
        farm.client(worker) as other,  # Each opens 100 connections at most.
        ThreadPoolExecutor(FULL) as crowd,
        closing(sqlite3.connect(farm.opfarm.path / "results.sqlite")) as slow_disk,
    ):
        slow_disk.execute("BEGIN IMMEDIATE")
        clients = [one, other] * (FULL // 2)
        waiting = [crowd.submit(client.post, f"{API}/worker/batches", content=filler) for client in clients]
        eventually(lambda: farm.metric("opfarm_deliveries_waiting") == FULL, "the queue to fill")
        (worker.planted / "go").touch()
        eventually(lambda: farm.metric("opfarm_deliveries_deferred_total"), "results to be deferred")
        heard = farm.worker("lab")["last_contact"]
        eventually(lambda: farm.worker("lab")["last_contact"] != heard, "another heartbeat")

    assert {answer.result().status_code for answer in waiting} == {httpx.codes.FORBIDDEN}
    assert_whole(farm, run)
    assert (farm.metric("opfarm_jobs_total"), farm.metric("opfarm_leases_lost_total")) == (shards, 0)
    assert "lost the coordinator" not in worker.worker.stderr
