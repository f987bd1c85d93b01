"""Reads the files of `--kernel OP=FILE`, and compiles them here, to refuse a bad one before it is queued."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from opfarm_orchestrator.protocol import KernelSource, checked
from opfarm_results.records.records import Outcome
from opfarm_suites.errors import BadInput
from opfarm_suites.files.decoding import read_bytes, read_text
from opfarm_worker.backend import Kernel, Setup
from opfarm_worker.process.requests import Open, Survey
from opfarm_worker.process.supervisor import Child
from opfarm_worker.protocol.kernel_rules import MAX_KERNEL_BYTES, call_of, language_of

_BACKENDS = {"wgsl": "wgpu", "wasm": "wasmtime"}
_TIMEOUT = 60.0


def kernel_sources(arguments: Sequence[str]) -> tuple[KernelSource, ...]:
    """A kernel goes by its file's name, or by its path where two for one operator share a name."""
    named = dict.fromkeys(map(_parse, arguments))
    uses = Counter((operator, path.name) for operator, path in named)
    sources = tuple(
        checked(
            KernelSource,
            operator=operator,
            name=path.name if uses[operator, path.name] == 1 else path.as_posix(),
            content=_read(path),
            path=path.as_posix(),
        )
        for operator, path in named
    )
    for source in sources:
        _try_here(source)
    return sources


def _parse(argument: str) -> tuple[str, Path]:
    operator, _, name = (part.strip() for part in argument.partition("="))
    if not operator or not name:
        raise BadInput(f"--kernel {argument!r} is not OP=FILE, such as tanh=fast.wgsl.")
    call_of(operator)
    language_of(name)
    return operator, Path(name).expanduser()


def _read(path: Path) -> bytes:
    if path.suffix.lower() == ".wasm":
        content = read_bytes(path, MAX_KERNEL_BYTES, "a kernel")
    elif len(content := read_text(path).encode()) > MAX_KERNEL_BYTES:
        raise BadInput(f"{path}: is over the limit of {MAX_KERNEL_BYTES >> 20} MiB for a kernel.")
    if not content.strip():
        raise BadInput(f"{path}: is empty.")
    return content


def _try_here(source: KernelSource) -> None:
    """Refuses what every device here refuses. Without a device, or with a doubt, the workers will tell."""
    backend = _BACKENDS[language_of(source.name)]
    refusals = []
    with tempfile.TemporaryDirectory() as folder, closing(Child()) as child:
        path = Path(folder, "kernel")
        path.write_bytes(source.content)
        kernel = Kernel(call=call_of(source.operator), name=source.name, path=path)
        for device in child.ask(Survey(backend=backend), _TIMEOUT).devices:
            answer = child.ask(Open(backend=backend, setup=Setup(device=device, kernel=kernel)), _TIMEOUT)
            if answer.outcome is Outcome.ERROR:
                refusals.append(answer.detail)
            elif answer.outcome is not Outcome.UNSUPPORTED:
                return
    if refusals:
        raise BadInput(refusals[0])
