"""`/metrics`, in Prometheus's text format. No label holds text from outside."""

from collections import Counter
from collections.abc import Iterable

from fastapi import APIRouter, Response

from opfarm_orchestrator.farm.direct import DirectFarm
from opfarm_orchestrator.protocol import WorkerState
from opfarm_orchestrator.serving.api.delivery_queue import DeliveryQueue
from opfarm_orchestrator.serving.api.gate import IS_READER
from opfarm_orchestrator.serving.listening import ListeningClock
from opfarm_results.records.records import RunState


def router(farm: DirectFarm, queue: DeliveryQueue, clock: ListeningClock) -> APIRouter:
    routes = APIRouter(tags=["metrics"], dependencies=[IS_READER])

    @routes.get("/metrics")
    def metrics() -> Response:
        workers, runs, counts = farm.workers(), farm.runs(), farm.coordinator.counts
        backlog = sum(run.total - run.done for run in runs if run.state is RunState.RUNNING)
        families = (
            _by_state("workers", "Workers.", WorkerState, (worker.state for worker in workers)),
            _by_state("runs", "Runs in the store.", RunState, (run.state for run in runs)),
            _one("quarantined_targets", "Targets in quarantine.", sum(len(w.quarantined) for w in workers)),
            _one("leases", "Jobs out on lease.", sum(worker.jobs for worker in workers)),
            _one("backlog_results", "Results that running runs still lack.", backlog),
            _one("jobs_total", "Jobs dispatched.", counts["jobs"]),
            _one("leases_lost_total", "Jobs that never reached their worker.", counts["leases_lost"]),
            _one("results_total", "Results stored.", counts["results"]),
            _one("deliveries_waiting", "Batches that have arrived and are not yet stored.", queue.length),
            _one("deliveries_deferred_total", "Deliveries that were told to come back.", queue.deferred),
            _one("lag_seconds_total", "Time in which workers could not be heard.", int(clock.left_out)),
        )
        return Response("".join(families), media_type="text/plain; version=0.0.4; charset=utf-8")

    return routes


def _head(name: str, meaning: str) -> str:
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP opfarm_{name} {meaning}\n# TYPE opfarm_{name} {kind}\n"


def _one(name: str, meaning: str, value: int) -> str:
    return f"{_head(name, meaning)}opfarm_{name} {value}\n"


def _by_state(name: str, meaning: str, states: Iterable[str], seen: Iterable[str]) -> str:
    counts = Counter(seen)
    return _head(name, meaning) + "".join(f'opfarm_{name}{{state="{s}"}} {counts[s]}\n' for s in states)
