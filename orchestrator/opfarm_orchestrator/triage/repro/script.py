"""A Python script that makes the calls that a backend made, and judges the outputs."""

import shlex
from collections.abc import Iterator
from pkgutil import resolve_name

import numpy as np

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.repro.answer_key import AnswerKey
from opfarm_orchestrator.triage.repro.rendering import call_of, render
from opfarm_results.records.measurement import Element, Scalar
from opfarm_results.records.records import Target
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.parts import native_graph
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.tensor import DType
from opfarm_worker import registry
from opfarm_worker.backend import Kernel, Unavailable, Unsupported
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.protocol.environments import Environment
from opfarm_worker.protocol.shader import read_shader
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.repro import Source, Write, WriteShader, literal


def python_script(
    target: Target,
    unit: Unit,
    key: AnswerKey,
    shown: Element | None,
    repeats: int = 1,
    kernel: Kernel | None = None,
) -> str:
    """`key` is that of the unit's last case, and `kernel` the target's whole shader."""
    manifest = registry.BUILT_IN.get(target.backend)
    if manifest and manifest.repro:
        write: Write = resolve_name(manifest.repro)
        prepared = [Prepared(case, onnx=manifest.onnx) for case in unit]
        inputs = [each.inputs for each in prepared]
        cases = [(each.graph, each.inputs) for each in prepared]
        try:
            if kernel and manifest.shader_repro:
                write_shader: WriteShader = resolve_name(manifest.shader_repro)
                source = write_shader(
                    target, cases, kernel.call.operator, read_shader(kernel.path.read_bytes())
                )
            else:
                source = write(target, cases)
        except (Unavailable, Unsupported) as lack:
            raise BadInput(f"this machine cannot write a script for {target.backend}: {lack}") from None
    elif kernel:
        raise BadInput(f"the plugin {target.backend} has no script for a shader")
    else:
        source, inputs = _through_plugin(target, unit), [case.make_inputs() for case in unit]
    return render(
        "script.py.jinja",
        spec=target.spec,
        titles=list(map(call_of, unit)),
        inputs=inputs,
        placements=[{name: x.placement for name, x in case.inputs.items() if x.layout} for case in unit],
        source=source,
        install=_install_line(target),
        ml_dtypes=any(not hasattr(np, dtype) for case in unit for dtype in _types_of(case)),
        key=key,
        reported=shown and (shown.output, key.position_of(shown), _text(shown.actual)),
        repeats=repeats,
        literal=literal,
    )


def _install_line(target: Target) -> str:
    """The command that gets the release or the wheels that the run brought. It is empty for other targets."""
    if (environment := Environment.of(target)) is None:
        return ""
    if environment.version:
        return shlex.join(["pip", "install", "numpy", f"{environment.runtime}=={environment.version}"])
    command = shlex.join(["pip", "install", "numpy", *environment.files])
    for_one_platform = len({name.partition("-")[0] for name in environment.files}) == len(environment.files)
    return command if for_one_platform else f"{command}  # only those that fit the machine"


def _types_of(case: Case) -> set[DType]:
    tensors = case.model_tensors if case.model else resolve(case).types.values()
    return {tensor.dtype for tensor in tensors}


def _text(scalar: Scalar) -> str:
    """As the script prints its own values."""
    return str(scalar.dtype.numpy.type(scalar.value))


def _through_plugin(target: Target, unit: Unit) -> Source:
    """A plugin's script loads the plugin, by the documented names alone."""
    return Source(
        f"the plugin {target.backend}, and opfarm's package, which it is built on",
        render("plugin.py.jinja", target=target, spec=Spec.parse(target.spec)),
        [[f"return run({list(_graphs_of(case))!r}, inputs)"] for case in unit],
    )


def _graphs_of(case: Case) -> Iterator[str]:
    """Only the plugin's device can say which of a model's two forms it takes."""
    if case.model:
        yield native_graph(case).model_dump_json(exclude_defaults=True)
    if case.steps:
        yield resolve(case).model_dump_json(exclude_defaults=True)
