"""Reads the files of `--kernel OP=FILE`, and compiles them here, to refuse a bad one before it is queued."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pydantic import ValidationError

from opfarm_orchestrator.protocol import KernelSource, checked
from opfarm_results.records.records import Outcome
from opfarm_suites.errors import BadInput
from opfarm_suites.files.decoding import parse_toml, read_bytes, read_text
from opfarm_suites.operators import OPERATOR_NAMES, OPERATORS
from opfarm_suites.record import first_problem
from opfarm_worker.backend import Kernel, Setup
from opfarm_worker.process.requests import Open, Survey
from opfarm_worker.process.supervisor import Child
from opfarm_worker.protocol.kernel_rules import MAX_KERNEL_BYTES, call_of, language_of
from opfarm_worker.protocol.shader import Description, Shader, is_shader
from opfarm_worker.protocol.spec import Spec

_BACKENDS = {"wgsl": "wgpu", "shader": "wgpu", "wasm": "wasmtime"}
_TIMEOUT = 60.0


def kernel_sources(arguments: Sequence[str], backends: Sequence[str] = ()) -> tuple[KernelSource, ...]:
    """A kernel goes by its file's name, or by its path where two for one operator share a name."""
    named = dict.fromkeys(map(_parse, arguments))
    uses = Counter((operator, path.name) for operator, path in named)
    sources = tuple(
        checked(
            KernelSource,
            operator=operator,
            name=path.name if uses[operator, path.name] == 1 else path.as_posix(),
            content=_read_shader(operator, path) if is_shader(path.name) else _read(path),
            path=path.as_posix(),
        )
        for operator, path in named
    )
    # A browser's compiler may take what wgpu's refuses.
    only_browsers = {Spec.parse(text).name for text in backends} & {"wgpu", "webgpu"} == {"webgpu"}
    for source in sources:
        if not (only_browsers and is_shader(source.name)):
            _try_here(source)
    return sources


def _parse(argument: str) -> tuple[str, Path]:
    operator, _, name = (part.strip() for part in argument.partition("="))
    if not operator or not name:
        raise BadInput(f"--kernel {argument!r} is not OP=FILE, such as tanh=fast.wgsl.")
    operator = OPERATOR_NAMES.find(operator)
    call_of(operator, name)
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


def _read_shader(operator: str, path: Path) -> bytes:
    """Joins a description and its source, whose path starts from the description's folder."""
    text, definition = _read(path).decode(), OPERATORS[operator]
    try:
        description = Description.model_validate(parse_toml(text))
        shader = Shader(
            **dict(description),
            code=_read(path.parent / Path(description.source).expanduser()).decode(),
            operands=definition.operands,
            named=definition.named,
            options=definition.options,
        )
        shader.check()
    except ValidationError as error:
        raise BadInput(f"{path}: {first_problem(error, quote=True)}") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    if len(content := shader.model_dump_json().encode()) > MAX_KERNEL_BYTES:
        raise BadInput(f"{path}: with its source, it is over the limit of {MAX_KERNEL_BYTES >> 20} MiB.")
    return content


def _try_here(source: KernelSource) -> None:
    """Refuses what every device here refuses. Without a device, or with a doubt, the workers will tell."""
    backend = _BACKENDS[language_of(source.name)]
    refusals = []
    with tempfile.TemporaryDirectory() as folder, closing(Child()) as child:
        path = Path(folder, "kernel")
        path.write_bytes(source.content)
        kernel = Kernel(call=call_of(source.operator, source.name), name=source.name, path=path)
        for device in child.ask(Survey(backend=backend), _TIMEOUT).devices:
            answer = child.ask(Open(backend=backend, setup=Setup(device=device, kernel=kernel)), _TIMEOUT)
            if answer.outcome is Outcome.ERROR:
                refusals.append(answer.detail)
            elif answer.outcome is not Outcome.UNSUPPORTED:
                return
    if refusals:
        raise BadInput(refusals[0])
