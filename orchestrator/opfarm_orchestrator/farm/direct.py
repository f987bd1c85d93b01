"""The farm's operations, on a store and a coordinator in this process."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import IO

from opfarm_orchestrator.coordination.coordinator import Coordinator
from opfarm_orchestrator.coordination.trials import plan_trial
from opfarm_orchestrator.home import delete_pages
from opfarm_orchestrator.libraries import supply, wheels
from opfarm_orchestrator.libraries.cache import Cache
from opfarm_orchestrator.libraries.catalog import library_of
from opfarm_orchestrator.planning.cases import selection_of, uploaded
from opfarm_orchestrator.planning.environments import brought_by, environments_of, may_be_chosen, release_of
from opfarm_orchestrator.planning.guests import has_model
from opfarm_orchestrator.planning.plan import Plan, plan, profile_from
from opfarm_orchestrator.protocol import (
    Explored,
    Installing,
    InstallRequest,
    Launch,
    Progress,
    Report,
    ReportRequest,
    RunRequest,
    TrialRequest,
    WorkerProgress,
    WorkerView,
)
from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import RunState
from opfarm_results.records.reduction import Reduction
from opfarm_results.store import RunSummary, Store, bundle
from opfarm_results.store.encoding import stored_in
from opfarm_suites.errors import BadInput, unknown
from opfarm_worker.protocol.environments import RUNTIMES, InstallState
from opfarm_worker.protocol.inventory import GUEST
from opfarm_worker.protocol.spec import Spec

KEPT_UNLISTED = 100
"""So many runs of `try` and `bisect` are kept, even where nobody prunes."""
_INSTALL_POLL_SECONDS = 0.2


class DirectFarm:
    where = "this machine"

    def __init__(self, home: Path, store: Store, coordinator: Coordinator) -> None:
        self.store = store
        self.shelf = store.shelf
        self.coordinator = coordinator
        self._home = home
        self._libraries = Cache(home)

    def prepare(self, backends: Sequence[str]) -> None:
        """A served farm's workers are running already."""

    def install(self, request: InstallRequest, sender: str = "") -> list[Installing]:
        """Raises `Lacking` for wheels that are neither on the shelf nor among the sender's uploads."""
        brought = brought_by(request)
        environments = environments_of(brought)
        self.store.claim_tensors({hash for each in environments for hash in each.files.values()}, sender)
        self._gather(request.backends)
        machines = self.coordinator.machines()
        names = may_be_chosen({machine.name: machine.inventory for machine in machines}, request.on)
        installs = self.coordinator.provide(
            environments, {each.id for each in machines if each.name in names}
        )
        titles = {each.environment: each.title for each in brought.values()}
        return [
            Installing(worker=machine.name, title=titles[install.environment], detail=install.detail)
            for machine, install in installs
            if install.state is InstallState.INSTALLING
        ]

    def launch(self, request: RunRequest, sender: str = "") -> Launch:
        """On a served farm, `sender` is the id of the login whose uploads the run may take."""
        self.store.sweep_tensors()  # Or those of failed launches would stay in a home that nobody prunes.
        planned, launch = self._plan(request, sender)
        self._claim_tensors(planned, sender)
        for kernel in request.kernels:
            self.store.put_blob(kernel.content)
        self.coordinator.start(planned)
        if not request.listed and (old := self.store.unlisted(None)[KEPT_UNLISTED:]):
            with suppress(BadInput):  # One is still going, so they wait for the next time.
                self.store.prune(old)
        return launch

    def preview(self, request: RunRequest, sender: str = "") -> Launch:
        """What a launch would answer now, or its refusal. No run is made."""
        return self._plan(request, sender)[1]

    def trial(self, request: TrialRequest, sender: str = "") -> Launch:
        parent = self.store.run(request.parent)
        targets = {target.id: target for target in parent.targets}
        if (target := targets.get(request.target)) is None:
            raise unknown("target", request.target, targets)
        member = parent.member(target, request.member) if target.id in parent.pools else target
        if member is None:
            raise unknown("member", request.member or "", (each.id for each in parent.members(target)))
        jobs = [uploaded("a trial", packed) for packed in request.jobs]
        if not all(jobs):
            raise BadInput("a trial has a job without a case")
        model_for_guest = GUEST in member.dimensions and has_model(chain(*jobs))
        if model_for_guest and not has_model(self.store.case_infos(parent.id)):
            raise BadInput(f"a guest gets no model through run {parent.id}, which gave it none.")
        self._gather([target.spec])
        if not self.coordinator.reachable(member):
            self.coordinator.roll_call()
        if not self.coordinator.reachable(member):
            raise BadInput(
                f"{target.spec} on {member.worker} is not there as it was in run {parent.id}: it is away, "
                "or its device, driver or library has changed. Run the case again first."
            )
        planned = plan_trial(parent, [(target, member)], jobs, fresh=request.fresh)
        self._claim_tensors(planned, sender)
        self.coordinator.start(planned)
        return Launch(run=planned.run.id, cases=sum(map(len, jobs)), targets=1)

    def progress(self, run_id: str) -> Progress:
        if workers := self.coordinator.progress(run_id):
            if trouble := self.store.trouble:
                why = f"the coordinator cannot store results, since {trouble}. `opfarm prune` makes room"
                workers = tuple(each.model_copy(update={"waiting_for": why}) for each in workers)
            return Progress(
                run=run_id, state=RunState.RUNNING, workers=workers, explored=self._explored(run_id)
            )
        summary = self.store.summary(run_id)
        run = self.store.run(run_id)
        owners = {target.id: target.worker for target in run.targets}
        left: Counter[str] = Counter()
        if summary.done < summary.total:
            for (target, _), positions in self.store.pending(run_id).items():
                left[owners[target]] += len(positions)
        workers = tuple(
            WorkerProgress(worker=name, done=total - left[name], total=total)
            for name, total in run.totals(summary.cases).items()
        )
        return Progress(
            run=run_id,
            state=summary.state,
            workers=workers,
            explored=self._explored(run_id),
            exploration=run.exploration,
        )

    def find(self, name: str | None) -> RunSummary:
        return self.store.summary(self.store.find(name).id)

    def runs(self) -> list[RunSummary]:
        return self.store.runs()

    def tries(self) -> list[RunSummary]:
        found = []
        for run_id in self.store.unlisted(None):
            with suppress(BadInput):  # Another launch has just pruned it.
                found.append(self.store.summary(run_id))
        return found

    def cancel(self, run_id: str) -> None:
        if not self.coordinator.cancel(run_id):
            state = self.store.summary(run_id).state
            if state not in (RunState.RUNNING, RunState.INTERRUPTED, RunState.CANCELLED):
                raise BadInput(f"run {run_id} has already ended: it is {state}")
            self.store.set_state(run_id, RunState.CANCELLED)

    def resume(self, run_id: str) -> None:
        if self.store.summary(run_id).state is RunState.RUNNING:
            raise BadInput(f"run {run_id} is still going. Follow it with `opfarm wait {run_id}`.")
        run = self.store.run(run_id)
        self._gather([target.spec for target in run.targets])
        ours = {machine.id for machine, _ in self.coordinator.roll_call()}
        if not ours & run.worker_ids:
            raise BadInput(f"run {run_id} cannot be resumed here: its workers are not among this farm's")
        self.shelf.gather(self.store.stored_tensors(run_id))
        self.coordinator.resume(run, errors=True)

    def report(self, request: ReportRequest) -> Report:
        with self.matrix(request) as matrix:
            content = reports.render(
                matrix,
                request.format,
                by_device=request.by_device,
                width=request.width,
                color=request.color,
                height=request.height,
            )
            return Report(
                content=content,
                runs=" ".join(f"{run.id} {run.label or ''}" for run in matrix.runs),
                complete=matrix.complete,
                failed=matrix.failed,
                passed=matrix.passed,
                inconclusive=matrix.inconclusive,
                absent=len(matrix.absent),
            )

    @contextmanager
    def matrix(self, request: ReportRequest) -> Iterator[Matrix]:
        yield load_matrix(self.store, request.runs or (self.find(None).id,), request)

    def keep_reduction(self, run_id: str, reduction: Reduction) -> None:
        self.store.keep_reduction(run_id, reduction)

    def import_bundle(self, source: IO[bytes], sender: str = "") -> list[RunSummary]:
        return [self.store.summary(run.id) for run in bundle.import_bundle(self.store, source, sender)]

    def prune(self, run_ids: Sequence[str]) -> None:
        self.store.prune(run_ids)
        delete_pages(self._home, run_ids)

    def workers(self) -> list[WorkerView]:
        return self.coordinator.workers()

    def published_versions(self, backend: str, oldest: str = "0") -> list[str]:
        if (name := Spec.parse(backend).name) in RUNTIMES:
            return wheels.published(name, release_of(Spec(name, oldest)))
        return supply.published_versions(backend, self._libraries)

    def close(self) -> None:
        self.coordinator.stop()
        self.store.close()

    def _plan(self, request: RunRequest, sender: str) -> tuple[Plan, Launch]:
        profile_from(request.profile)
        selection = selection_of(request)
        brought = brought_by(request)
        specs = [Spec.parse(text) for text in request.backends if text not in brought]
        for spec in specs:
            supply.version_of(spec)  # refuses a bad one before any browser starts
        for build in request.builds:
            self._libraries.keep_build(library_of(build.backend), build.files)
        self._gather(request.backends)
        while brought and self.install(InstallRequest.of(request), sender):
            time.sleep(_INSTALL_POLL_SECONDS)
        fleet = self.coordinator.roll_call()
        offers = (
            offer for machine, _ in fleet for offer in (*machine.inventory.offers, *machine.inventory.lost)
        )
        supplies = supply.supply(specs, offers, self._libraries, self.store.put_blob)
        now = datetime.now(UTC)
        planned = plan(
            request, selection.cases, fleet, now, supplies, selection.exploration, selection.ledger
        )
        return planned, Launch(
            run=planned.run.id,
            cases=sum(map(len, planned.shards)),
            targets=len(planned.run.targets),
            pieces=sum(case.piece is not None for shard in planned.shards for case in shard),
            notes=(*selection.notes, *planned.notes),
            absent=planned.run.absent,
            exploration=selection.exploration,
        )

    def _explored(self, run_id: str) -> Explored | None:
        if (ledger := self.store.ledger(run_id)) and (asked := self.store.run(run_id).exploration):
            return Explored(
                asked=asked,
                cases=ledger.cases,
                seconds=ledger.seconds,
                finished=ledger.finished,
                owed=ledger.owed,
            )
        return None

    def _claim_tensors(self, planned: Plan, sender: str) -> None:
        self.store.claim_tensors(stored_in(chain(*planned.shards)), sender)

    def _gather(self, backends: Sequence[str]) -> None:
        """Makes sure of workers for these specs. A served farm's come by themselves."""


def load_matrix(store: Store, names: Sequence[str], request: ReportRequest) -> Matrix:
    runs = {run.id: run for run in map(store.find, names)}
    profile = profile_from(request.profile) if request.profile else None
    return Matrix.load(store, list(runs.values()), profile=profile, cases=request.cases, on=request.on)
