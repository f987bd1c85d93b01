"""`devices`: what there is to run on."""

import typer

from opfarm_orchestrator.cli import options, output
from opfarm_orchestrator.cli.options import example
from opfarm_orchestrator.cli.worker_detail import own_dimensions
from opfarm_orchestrator.farm.connect import connect
from opfarm_results.text import printable

app = typer.Typer()


@app.command(epilog=example("opfarm devices"))
def devices(json: options.Json = False, local: options.Local = False) -> None:
    """List the targets that a run can use.

    Each has its dimensions, which --on selects by. For a backend that is not available, it says why.
    """
    from opfarm_orchestrator.protocol import WorkerState

    with connect(local=local) as farm:
        workers = farm.workers()
        output.note(f"Targets of {farm.where}:")
    if json:
        output.print_json(target for worker in workers for target in worker.targets)
        return
    for worker in workers:
        print()
        away = worker.state in (WorkerState.OFFLINE, WorkerState.DRAINED)
        title = f"{worker.name} ({worker.state})" if away else worker.name
        _entry(title, output.pairs(worker.dimensions), indent=0)
        for target in worker.targets:
            _entry(f"{target.spec} {target.device_name}", own_dimensions(worker, target))
        for offer in worker.on_request:
            device = offer.device
            facts = f": {output.pairs(device.dimensions)}" if device.dimensions else ""
            _entry(f"{offer.backend}:{device.variant} {device.name}", f"runs when --backend names it{facts}")
        for backend, reason in worker.unavailable.items():
            _entry(backend, f"not available: {reason}")


def _entry(title: str, text: str, indent: int = 2) -> None:
    line = printable(f"{' ' * indent + title:<26}  {text}")
    output.print_paragraph(line[28:], line[:28], " " * 28)
