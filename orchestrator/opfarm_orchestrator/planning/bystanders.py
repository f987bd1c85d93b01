"""Why a worker that is online takes no part in a run."""

from collections.abc import Iterator, Sequence

from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.judging.selectors import Selector
from opfarm_results.records.records import Target
from opfarm_results.text import listed, printable
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.spec import Spec

_MOST_NAMED = 10
_MOST_REASONS = 5


def require_targets(request: RunRequest, machines: Sequence[Machine], targets: Sequence[Target]) -> None:
    """Refuses a selector that matches only workers without any of these targets, and says why."""
    for selector in map(Selector.parse, request.on):
        if any(map(selector.matches, targets)):
            continue
        for machine in machines:
            facts = {"dimensions": machine.inventory.machine}
            if selector.matches(Target.unknown(machine.name, machine.id).model_copy(update=facts)):
                raise BadInput(
                    f"no target matches {str(selector)!r}: {printable(machine.name)} is in the farm, "
                    f"but {_why_no_target(request, machine)}"
                )


def notes_on(
    request: RunRequest, online: Sequence[Machine], named: Sequence[Target], picked: Sequence[Target]
) -> Iterator[str]:
    """Gives a line for each reason. `named` are the backends' targets, and `picked` those of `--on`."""
    offering, taking_part = ({target.worker_id for target in each} for each in (named, picked))
    names: dict[str, list[str]] = {}
    for machine in online:
        if machine.id not in taking_part:
            reason = "not chosen by --on." if machine.id in offering else _why_no_target(request, machine)
            names.setdefault(reason, []).append(machine.name)
    groups = list(names.items())
    for reason, workers in groups[:_MOST_REASONS]:
        yield f"Left out {listed(workers, _MOST_NAMED)}: {reason}"
    if others := [name for _, workers in groups[_MOST_REASONS:] for name in workers]:
        yield f"Left out {listed(others, _MOST_NAMED)} for other reasons. See `opfarm workers`."


def _why_no_target(request: RunRequest, machine: Machine) -> str:
    inventory = machine.inventory
    for spec in map(Spec.parse, request.backends):
        if reason := inventory.unavailable.get(spec.name):
            return f"{spec.name} is not available there: {reason}"
    if not inventory.offers:
        return "it offers no backend. See `opfarm workers`."
    specs = (offer.spec for offer in inventory.offers)
    offered = listed(list(dict.fromkeys(map(str, specs))), _MOST_NAMED)
    if request.backends:
        return f"it has no target for {listed(request.backends, _MOST_NAMED)}. It offers {offered}."
    if request.kernels and machine.targets():
        return f"it has no target for the run's kernels. It offers {offered}."
    return f"it offers only {offered}, which a run takes when --backend names it."
