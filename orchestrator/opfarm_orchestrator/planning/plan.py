"""Turns a request into a run: which cases, on which targets."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from opfarm_orchestrator import limits
from opfarm_orchestrator.libraries import versions
from opfarm_orchestrator.libraries.cache import label_of
from opfarm_orchestrator.libraries.supply import NO_SUPPLIES, Supplies
from opfarm_orchestrator.planning import drawing
from opfarm_orchestrator.planning.attendance import Attendance
from opfarm_orchestrator.planning.guests import has_model
from opfarm_orchestrator.planning.kernel_cases import contents_of, narrowed, scopes_of
from opfarm_orchestrator.planning.pools import Pooling, pooled
from opfarm_orchestrator.planning.shards import cut
from opfarm_orchestrator.planning.targets import Machine, candidates, left_out
from opfarm_orchestrator.planning.variations import require_kernels
from opfarm_orchestrator.protocol import ProfileSource, RunRequest, WorkerState
from opfarm_results.judging.profile import BUILT_IN, PROFILE_NAMES, Profile, parse_profile
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.spec import Spec


@dataclass(frozen=True)
class Plan:
    run: Run
    shards: list[tuple[Case, ...]]
    notes: tuple[str, ...]
    ledger: Ledger | None = None


def plan(
    request: RunRequest,
    cases: Sequence[Case],
    fleet: Sequence[tuple[Machine, WorkerState]],
    now: datetime,
    supplies: Supplies = NO_SUPPLIES,
    exploration: Exploration | None = None,
    ledger: Ledger | None = None,
) -> Plan:
    if not fleet:
        raise BadInput("this farm has no worker yet. Add one with `opfarm invite`, or pass --local.")
    named = candidates(request, [machine for machine, _ in fleet], supplies)
    attendance = Attendance(request, fleet, named, has_model=has_model(cases))
    require_kernels(request.kernels, attendance.targets)
    work = narrowed(request.kernels, cases, attendance.targets)
    cases, targets = work.cases, work.targets
    attendance.require_heeded(targets)
    notes = [*(supplies.notes if request.backends else left_out(attendance.machines)), *work.notes]
    notes += (*named.declined, *named.not_installed)
    if request.kernels and not request.cases and any(case.piece for case in cases):
        notes.append("Left out the exhaustive cases of operators without a kernel. --case '*' runs them too.")
    pooling = Pooling(targets, {})
    if request.pool:
        # In a pool, the others would do a lost device's work and hide its loss.
        found = [target for target in targets if target.id not in named.lost]
        pooling = pooled(found, {machine.id: machine.inventory.machine for machine in attendance.machines})
        targets = (*pooling.targets, *(target for target in targets if target.id in named.lost))
    absent = attendance.absent(pooling.pools)
    notes += (*pooling.notes, *attendance.notes(absent))
    if len(targets) > limits.MAX_TARGETS or len(cases) * len(targets) > limits.MAX_RESULTS:
        raise BadInput(
            f"{len(cases):,} cases on {len(targets):,} targets is past the limit of a run: "
            f"{limits.MAX_TARGETS:,} targets and {limits.MAX_RESULTS:,} results. "
            "Narrow it with --case or --on."
        )
    usual_priority = drawing.PRIORITY if exploration else 0
    run = Run(
        id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        label=request.label,
        created=now,
        suites=tuple(source.name for source in request.suites),
        model_flags=request.model_flags,
        folder=request.folder,
        kernels={f"{k.operator}={k.name}": f"{k.operator}={k.path}" for k in request.kernels if k.path},
        builds=_paths_of_builds(request),
        declined=named.declined,
        targets=targets,
        pools=pooling.pools,
        scopes=scopes_of(cases, targets, contents_of(request.kernels)),
        absent=absent,
        offline=attendance.offline(),
        profile=request.profile.name,
        profile_source=request.profile.toml,
        priority=usual_priority if request.priority is None else request.priority,
        patience=request.patience,
        confirm=request.confirm,
        listed=request.listed,
        exploration=exploration,
        **request.execution.model_dump(),
    )
    return Plan(run, cut(cases), tuple(notes), ledger)


def _paths_of_builds(request: RunRequest) -> dict[str, str]:
    paths = {label_of(build.files): build.path for build in request.builds}
    paths |= {source.label: source.path for source in request.wheels}
    specs = [spec for spec in map(Spec.parse, request.backends) if paths.get(spec.version or "")]
    return {f"{spec.name}@{versions.as_named(spec).version}": paths[spec.version or ""] for spec in specs}


def profile_from(source: ProfileSource) -> Profile:
    """Never opens a file: the request may come from another machine."""
    if source.toml is not None:
        return replace(parse_profile(source.name, source.toml), path=source.path)
    return BUILT_IN[PROFILE_NAMES.find(source.name)]
