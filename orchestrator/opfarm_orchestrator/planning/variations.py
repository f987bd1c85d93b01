"""The further targets that stand next to a stock one: its other float16 modes, and users' kernels."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from opfarm_orchestrator.protocol import KernelSource, RunRequest
from opfarm_results.records import float16
from opfarm_results.records.records import Target
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.inventory import KERNEL, LIBRARY, Attachment, Inventory
from opfarm_worker.protocol.kernel_rules import call_of, language_of
from opfarm_worker.protocol.spec import Spec

_RUNS_ON = {"wgsl": "a wgpu adapter", "shader": "a wgpu adapter or the backend webgpu", "wasm": "wasmtime"}
_TAKES = {"wgsl": ("wgsl", "shader"), "shader": ("shader",), "wasm": ("wasm",), None: ()}
"""The kernels that a device runs, by its `Device.kernels`."""


def require_kernels(kernels: Sequence[KernelSource], targets: Iterable[Target]) -> None:
    """A kernel that no target takes would leave the user reading stock columns as its results."""
    placed = {(target.dimensions.get(KERNEL), target.files.get(KERNEL)) for target in targets}
    if len({_attachment(kernel).label for kernel in kernels}) < len(kernels):
        raise BadInput("two kernels have the same operator and name.")
    for kernel in kernels:
        call_of(kernel.operator, kernel.name)
        attachment = _attachment(kernel)
        if (attachment.label, attachment.digest) not in placed:
            needs = _RUNS_ON[language_of(kernel.name)]
            raise BadInput(
                f"{kernel.name} runs on {needs}, and this run has no such target. See `opfarm devices`."
            )


def varied(request: RunRequest, inventory: Inventory, targets: Iterable[Target]) -> Iterator[Target]:
    """Each of one worker's targets, followed by the variations that the request asks for."""
    for_shaders = {offer.backend for offer in inventory.offers if offer.device.kernels == "shader"}
    for stock in targets:
        if stock.backend not in for_shaders:
            yield stock
        elif not any(language_of(kernel.name) == "shader" for kernel in request.kernels):
            raise BadInput(f"{stock.backend} runs only whole shaders. Name one with --kernel OP=FILE.toml.")
        if request.float16_modes or request.kernels:
            yield from _variations(request, inventory, stock)


def _variations(request: RunRequest, inventory: Inventory, stock: Target) -> Iterator[Target]:
    spec = Spec.parse(stock.spec)
    place = (stock.backend, spec.variant or "", stock.device)
    offer = next(o for o in inventory.offers if (o.backend, o.device.variant, o.device.key) == place)
    library = (
        {LIBRARY: Attachment(spec.version or "", stock.files[LIBRARY])} if LIBRARY in stock.files else {}
    )

    def target(spec: Spec, attached: dict[str, Attachment]) -> Target:
        return inventory.target(
            offer, spec, worker_id=stock.worker_id, worker=stock.worker, attached=library | attached
        )

    if request.float16_modes:
        for mode in offer.device.options.get(float16.OPTION, ()):
            yield target(replace(spec, options=spec.options | {float16.OPTION: mode}), {})
    for kernel in request.kernels:
        if language_of(kernel.name) in _TAKES[offer.device.kernels]:
            yield target(spec, {KERNEL: _attachment(kernel)})


def _attachment(kernel: KernelSource) -> Attachment:
    return Attachment(f"{kernel.operator}={kernel.name}", hashlib.sha256(kernel.content).hexdigest())
