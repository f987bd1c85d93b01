"""A real coordinator, with TLS and its Redis, under a fleet of simulated workers.

    python -m benchmarks.fleet --workers 3000

Each worker joins by invite, and delivers five batches of 200 results that numpy really gave for cases of
`standard`. A job takes a set time, whatever the coordinator does, so that the fleet offers 21,000 results a
second, evenly spread. Meanwhile an operator polls. In a second run, jobs take no time, which shows the most
that the coordinator can store. Neither run may lose a lease, issue a job twice, or store fewer than 20,000
results a second. The simulator shares the machine with it, and its own delays count too.
"""

import argparse
import asyncio
import gc
import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil
import uvloop

from benchmarks.farm import ServedFarm, served_farm
from benchmarks.figures import Figure
from benchmarks.large_runs import measure, sample_of_standard
from benchmarks.simulated_link import Https, World
from benchmarks.simulated_worker import SimulatedWorker
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.capacity import raise_open_file_limit
from opfarm_orchestrator.coordination.fleet import heartbeat_interval
from opfarm_orchestrator.planning.shards import MAX_CASES
from opfarm_orchestrator.protocol import Launch, RunRequest, SuiteSource
from opfarm_results.records.records import Batch, RunState
from opfarm_results.store import Store
from opfarm_suites.cases import packing
from opfarm_worker.link.trust import client_context
from opfarm_worker.service.survey import survey

WORKERS = 3000
JOBS = 5
OFFERED = 21_000
"""Results a second."""
GOAL = 20_000
DEADLINE_SECONDS = 240
"""For each thousand workers."""
_GOLDEN = 0.6180339887
"""Its multiples spread evenly over 0 to 1, however many are taken."""
_KINDS = ("heartbeat", "delivery", "blob", "progress", "runs", "workers")


def _processes(farm: ServedFarm) -> list[psutil.Process]:
    """The coordinator, its broker, and then those that it starts to check batches."""
    return sorted(farm.coordinator.family(), key=psutil.Process.create_time)


@dataclass(frozen=True)
class Usage:
    """The CPU seconds of each process."""

    clock: float
    coordinator: float
    checker: float
    broker: float
    simulator: float

    @classmethod
    def now(cls, farm: ServedFarm) -> "Usage":
        coordinator, broker, *others = (sum(member.cpu_times()[:2]) for member in _processes(farm))
        return cls(time.perf_counter(), coordinator, sum(others), broker, time.process_time())

    def since(self, start: "Usage") -> "Usage":
        return Usage(*(new - old for new, old in zip(vars(self).values(), vars(start).values(), strict=True)))

    def __str__(self) -> str:
        shares = (f"{name} {seconds / self.clock:.0%}" for name, seconds in list(vars(self).items())[1:])
        return f"of a core: {', '.join(shares)}"


class Trial:
    def __init__(self, farm: ServedFarm, world: World, workers: int, real: list[Batch]) -> None:
        self.figures: list[Figure] = []
        self._farm = farm
        self._world = world
        self._workers = workers
        self._real = real
        self._operator = Https(world, farm.login.secret)
        self._loops: list[asyncio.Task[None]] = []

    async def play(self, suite: SuiteSource, offered: float) -> None:
        try:
            async with asyncio.timeout(DEADLINE_SECONDS * max(1, self._workers / 1000)):
                async with asyncio.TaskGroup() as group:
                    await self._enroll(group)
                    await self._idle()
                    await self._paced(suite, offered)
                    await self._saturated(suite)
                    for loop in self._loops:
                        loop.cancel()
        finally:
            for writer in self._world.writers:
                writer.transport.abort()

    async def _enroll(self, group: asyncio.TaskGroup) -> None:
        invite, numbers = self._farm.invite(self._workers), iter(range(self._workers))
        before = [member.memory_info().rss for member in _processes(self._farm)]

        async def usher() -> None:
            door = Https(self._world, Code.decode(invite, "invite").secret)
            for number in numbers:
                worker = await SimulatedWorker.join(self._world, door, f"w{number}", number * _GOLDEN % 1)
                self._loops += map(group.create_task, await worker.start())

        started = time.perf_counter()
        await asyncio.gather(*(usher() for _ in range(4)))
        self._note(f"{self._workers:,} workers join", time.perf_counter() - started, "s")
        self._memory_before = before

    async def _idle(self) -> None:
        interval = heartbeat_interval(self._workers)
        await asyncio.sleep(interval)  # By then each has been told of it.
        self._world.answers.clear()
        start = Usage.now(self._farm)
        await asyncio.sleep(interval)
        used, beats = Usage.now(self._farm).since(start), len(self._world.answers["heartbeat"])
        basis = f"{beats / used.clock:.0f} a second; {used}"
        self._note("idle: coordinator's CPU for a heartbeat", 1000 * used.coordinator / beats, "ms", basis)
        await self._operator.ask("workers", "/workers")
        self._note(
            "idle: the first list of workers, which is not cached", self._world.answers["workers"][0], "s"
        )

    async def _paced(self, suite: SuiteSource, offered: float) -> None:
        world = self._world
        world.job_seconds = self._workers * MAX_CASES / offered
        run_id, used = await self._run(suite, "paced")
        await self._rate("paced", run_id, f"{offered:,.0f} a second offered; {used}")
        for kind in _KINDS:
            times = 1000 * np.array(world.answers[kind])
            basis = f"median {np.median(times):.0f} ms, worst {times.max():.0f} ms of {times.size:,}"
            slow = float(np.percentile(times, 99))
            self.figures.append(Figure(f"paced: {kind}, 99th percentile", slow, "ms", None, 250, basis))
        self._costs("paced", used)

    async def _saturated(self, suite: SuiteSource) -> None:
        world = self._world
        world.job_seconds = 0
        cases = packing.unpack(suite.cases or b"")[: 2 * MAX_CASES]
        run_id, used = await self._run(SuiteSource(name=suite.name, cases=packing.pack(cases)), "saturated")
        await self._rate("saturated", run_id, str(used))
        for kind in ("heartbeat", "delivery"):
            slow = 1000 * float(np.percentile(world.answers[kind], 99))
            self._note(f"saturated: {kind}, 99th percentile", slow, "ms")
        self._costs("saturated", used)

    async def _run(self, suite: SuiteSource, name: str) -> tuple[str, Usage]:
        """Launches, and asks for progress and the runs twice a second, and for the workers every five."""
        world, ask = self._world, self._operator.ask
        for seen in (world.answers, world.troubles, world.delivered, world.jobs):
            seen.clear()
        request = RunRequest(suites=(suite,), backends=("numpy",), confirm=False).model_dump_json()
        run_id = Launch.model_validate_json(await ask("launch", "/runs", request.encode())).run
        self._note(f"{name}: the launch, with its roll call", world.answers["launch"][0], "s")
        start, state = Usage.now(self._farm), RunState.RUNNING
        while state == RunState.RUNNING:
            await ask("workers", "/workers")
            for _ in range(10):
                await asyncio.sleep(0.5)
                await ask("progress", f"/runs/{run_id}/progress")
                if (state := json.loads(await ask("runs", "/runs"))[0]["state"]) != RunState.RUNNING:
                    break
        if state != RunState.COMPLETE:
            raise RuntimeError(f"the {name} run ended as {state}")
        return run_id, Usage.now(self._farm).since(start)

    def _stored(self, run_id: str) -> int:
        """Counted in the coordinator's store, which must hold what was sent."""
        count = 0
        with closing(Store(self._farm.coordinator.home)) as store:
            for number, stored in enumerate(store.columns(run_id)):
                real = self._real[stored.shard]
                if stored.rows["case"].tolist() != real.cases or (
                    number % 251 == 0 and store.batch(stored.serial).results != real.results
                ):
                    raise RuntimeError(f"shard {stored.shard} of {stored.target} is not what was delivered")
                count += len(stored.rows)
            if count != store.summary(run_id).total:
                raise RuntimeError(f"the store holds {count:,} results, which is not all")
        return count

    async def _rate(self, name: str, run_id: str, basis: str) -> None:
        """From the first delivery to the last. The fleet beats on while the store is read."""
        stored, delivered = await asyncio.to_thread(self._stored, run_id), self._world.delivered
        rate = (stored - MAX_CASES) / (delivered[-1] - delivered[0])
        basis = f"{stored:,} in all; {basis}"
        self.figures.append(Figure(f"{name}: results stored", rate, "results/s", at_least=GOAL, basis=basis))

    def _costs(self, name: str, used: Usage) -> None:
        self._count_losses(name)
        world = self._world
        troubles = ", ".join(f"{count:,} {trouble}" for trouble, count in world.troubles.items())
        self._note(f"{name}: requests", sum(map(len, world.answers.values())), "", troubles)
        own, checking = (1000 * seconds / len(world.jobs) for seconds in (used.coordinator, used.checker))
        basis = f"with the heartbeats and the operator's requests; and {checking:.1f} ms in its checker"
        self._note(f"{name}: coordinator's CPU for a job", own, "ms", basis)
        for process, member, before in zip(
            ("coordinator", "broker"), _processes(self._farm), self._memory_before, strict=False
        ):
            now = member.memory_info().rss
            basis = f"{(now - before) / self._workers / 1e3:.0f} kB a worker, {member.num_fds():,} open files"
            self._note(f"{name}: {process}'s memory", now / 1e6, "MB", basis)

    def _count_losses(self, name: str) -> None:
        login, jobs = self._farm.login, self._world.jobs
        headers = {"Authorization": f"Bearer {login.secret}"}
        metrics = httpx.get(f"{login.url}/metrics", headers=headers, verify=self._world.tls, trust_env=False)
        (lost,) = re.findall(r"^opfarm_leases_lost_total (\d+)$", metrics.text, re.MULTILINE)
        self.figures.append(Figure(f"{name}: leases lost", int(lost), "", at_most=0))
        twice = len(jobs) - len(set(jobs))
        self.figures.append(Figure(f"{name}: jobs issued twice", twice, "", None, 0, f"of {len(jobs):,}"))

    def _note(self, what: str, value: float, unit: str, basis: str = "") -> None:
        self.figures.append(Figure(what, value, unit, basis=basis))


def _real_batches(suite: SuiteSource) -> list[Batch]:
    with tempfile.TemporaryDirectory() as folder:
        run_id = measure(Path(folder), suite, ["numpy"]).id
        with closing(Store(Path(folder))) as store:
            return sorted(store.batches(run_id), key=lambda batch: batch.shard)


def run(workers: int = WORKERS, offered: float = OFFERED) -> Iterator[Figure]:
    raise_open_file_limit()
    suite = sample_of_standard(JOBS)
    real = _real_batches(suite)
    results = {
        batch.shard: batch.model_dump_json(include={"results", "traits"}, exclude_defaults=True).encode()
        for batch in real
    }
    inventory = survey()
    with served_farm() as farm:
        world = World(farm.login.url, client_context(farm.login.trust_pem), inventory, results)
        trial = Trial(farm, world, workers, real)
        gc.disable()  # The simulator's pauses would count as slow answers.
        try:
            uvloop.run(trial.play(suite, offered))
        finally:
            yield from trial.figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=WORKERS)
    parser.add_argument("--offered", type=float, default=OFFERED, help="results a second")
    met = True
    for figure in run(**vars(parser.parse_args())):
        print(figure)
        met &= figure.met
    sys.exit(0 if met else 1)
