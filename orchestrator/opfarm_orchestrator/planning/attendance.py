"""Who takes part in a run, and who should have and cannot. Nothing that a request names drops out unseen."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from opfarm_orchestrator.planning import bystanders
from opfarm_orchestrator.planning.guests import how_to_name, unnamed_guests
from opfarm_orchestrator.planning.targets import Candidates, Machine
from opfarm_orchestrator.protocol import RunRequest, WorkerState
from opfarm_results.judging.selectors import Selector, pick
from opfarm_results.records.records import Target
from opfarm_results.text import listed
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.inventory import GUEST

_MOST_NAMED = 10
_AWAY = (WorkerState.OFFLINE, WorkerState.DRAINED)


class Attendance:
    """A worker is absent if it is offline, not drained, and last offered a target that the request chooses.

    An offline worker that has never said what it offers has only its name for selectors to match.
    """

    def __init__(
        self,
        request: RunRequest,
        fleet: Sequence[tuple[Machine, WorkerState]],
        candidates: Candidates,
        *,
        has_model: bool,
    ) -> None:
        self._request, self._candidates = request, candidates
        self._states = {machine.id: state for machine, state in fleet}
        self._unheard = _unheard(fleet)
        self._online = [machine for machine, state in fleet if state not in _AWAY]
        known = (*candidates.targets, *self._unheard)
        bystanders.require_targets(request, [machine for machine, _ in fleet], known)
        self._picked = pick(known, request.on)
        self._strangers = unnamed_guests(self._picked, request.on) if has_model else []
        self._chosen = [target for target in self._picked if target not in self._strangers]
        if not self._chosen:
            raise BadInput(f"there is no target to run on: {how_to_name(self._strangers, self._picked)}")
        self.machines = [machine for machine, state in fleet if request.absent or state not in _AWAY]
        """The machines that may be given work."""
        able = {machine.id for machine in self.machines} - {each.worker_id for each in self._unheard}
        self.targets = tuple(target for target in self._chosen if target.worker_id in able)
        """The targets to plan for. A lost device is among them, so that its results show as missing."""
        if not self.targets:
            raise BadInput(f"the workers with such targets are all absent: {self._why_not(self._chosen)}")

    def require_heeded(self, planned: Sequence[Target]) -> None:
        """Refuses a selector or a backend that gave neither a target of the run nor an absent worker."""
        counted = [*planned, *self._missed()]
        for selector in map(Selector.parse, self._request.on):
            if not any(map(selector.matches, counted)):
                raise self._unheeded(f"--on {selector}", list(filter(selector.matches, self._picked)))
        for spec, ids in self._candidates.by_spec.items():
            if not any(target.id in ids for target in counted):
                raise self._unheeded(f"--backend {spec}", [each for each in self._picked if each.id in ids])

    def absent(self, pools: Mapping[str, Sequence[Target]]) -> tuple[str, ...]:
        """The workers' names. A pool waits for no offline member while another can do its work."""
        targets = self._missed()
        for members in pools.values():
            if not all(map(self._is_away, members)):
                targets += filter(self._is_offline, members)
        return tuple(sorted({target.worker for target in targets}))

    def offline(self) -> tuple[Target, ...]:
        """The chosen targets of offline workers, whether the run waits for them or not."""
        known = (each for each in self._chosen if each not in self._unheard and GUEST not in each.dimensions)
        return tuple(filter(self._is_offline, known))

    def notes(self, absent: Sequence[str]) -> Iterator[str]:
        if absent:
            wait = "" if self._request.absent else " Pass --absent to wait for such workers."
            yield (
                f"Absent: {listed(absent, _MOST_NAMED)} (offline), so --check and --expect cannot pass."
                f"{wait} For one that is often away, such as a laptop: `{_command('drain', absent[0])}`."
            )
        if excused := [target for target in self._left_out(self._chosen) if target.worker not in absent]:
            yield f"Left out {self._with_states(excused)}. Pass --absent to wait for such workers."
        yield from bystanders.notes_on(self._request, self._online, self._candidates.targets, self._picked)
        if self._strangers:
            yield f"Left out some targets: {how_to_name(self._strangers, self._picked)}"
        if lost := [target for target in self.targets if target.id in self._candidates.lost]:
            names = dict.fromkeys(f"{t.spec} {t.device_name}".strip() + f" on {t.worker}" for t in lost)
            yield (
                f"No longer found, and so not measured: {listed(list(names), _MOST_NAMED)}. "
                f"If that is for good: `{_command('forget', lost[0].worker)}`."
            )

    def _is_offline(self, target: Target) -> bool:
        return self._states[target.worker_id] is WorkerState.OFFLINE

    def _is_away(self, target: Target) -> bool:
        return self._states[target.worker_id] in _AWAY

    def _left_out(self, targets: Iterable[Target]) -> list[Target]:
        planned = {target.id for target in self.targets}
        return [target for target in targets if target.id not in planned]

    def _missed(self) -> list[Target]:
        """The targets of absent workers."""
        offline = filter(self._is_offline, self._left_out(self._chosen))
        return [target for target in offline if GUEST not in target.dimensions]

    def _unheeded(self, flag: str, chosen: Sequence[Target]) -> BadInput:
        if not chosen:
            cause = f"none of its targets matches {', '.join(map(repr, self._request.on))}."
        elif strangers := [target for target in chosen if target in self._strangers]:
            cause = how_to_name(strangers, self._picked)
        elif left_out := self._left_out(chosen):
            cause = f"it matches only {self._why_not(left_out)}"
        else:
            cause = "no chosen case calls the kernel of its targets."
        return BadInput(f"{flag} would add nothing to this run: {cause}")

    def _why_not(self, targets: Sequence[Target]) -> str:
        can_wait = any(target not in self._unheard for target in targets)
        advice = "Pass --absent to wait." if can_wait else "See `opfarm workers`."
        return f"{self._with_states(targets)}. {advice}"

    def _with_states(self, targets: Iterable[Target]) -> str:
        def name(target: Target) -> str:
            who = f"a guest of {target.worker}" if GUEST in target.dimensions else target.worker
            return f"{who} ({self._states[target.worker_id]})"

        return listed(list(dict.fromkeys(map(name, targets))), _MOST_NAMED)


def _unheard(fleet: Sequence[tuple[Machine, WorkerState]]) -> list[Target]:
    """A stand-in for each offline worker of which only the name is known. None is ever planned for."""
    return [
        Target.unknown(each.name, each.id)
        for each, state in fleet
        if state is WorkerState.OFFLINE and not (each.inventory.offers or each.inventory.machine)
    ]


def _command(verb: str, worker: str) -> str:
    name = ["--", worker] if worker.startswith("-") else [worker]
    return shlex.join(["opfarm", "workers", verb, *name])
