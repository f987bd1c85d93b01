"""From a graph to a program."""

from collections.abc import Mapping
from functools import partial

from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import TensorType
from opfarm_worker.backend import Float16Mode
from opfarm_worker.lowering import rules
from opfarm_worker.lowering.call import Lowering
from opfarm_worker.lowering.expression.builder import Builder
from opfarm_worker.lowering.expression.tensor import Tensor, empty
from opfarm_worker.lowering.primitives import STORAGE_TYPES, Buffer, Program
from opfarm_worker.walker import WEBNN_TYPES, Rulebook, StepCall, Walk, rules_in

LOWERINGS: Mapping[str, Lowering] = rules_in(rules)
RULEBOOK = Rulebook("opfarm's lowering", LOWERINGS, {*WEBNN_TYPES, *STORAGE_TYPES})


def lower(graph: Graph, *, float16: Float16Mode, staged: bool) -> Program:
    """With `staged`, no primitive loops over more than a short chunk; without, each loop is whole."""
    walk, builder = Walk(graph, RULEBOOK), Builder(float16, staged)
    tensors = {name: _input(builder, graph, name) for name in graph.inputs}
    inputs = {name: tensor.buffer for name, tensor in tensors.items()}
    walk.visit(tensors, partial(_lower_step, walk.types, tensors))

    outputs: dict[str, Buffer] = {}
    taken = {*inputs.values(), *builder.constants}
    for name in graph.outputs:
        buffer = tensors[name].packed()
        outputs[name] = tensors[name].copy().buffer if buffer in taken else buffer
        taken.add(buffer)
    return Program(inputs, builder.constants, tuple(builder.primitives), outputs, walk.decomposed)


def _input(builder: Builder, graph: Graph, name: str) -> Tensor:
    """One with a layout is a view of its whole storage, so that the kernels read it where it lies."""
    x = graph.types[name]
    if placement := graph.placements.get(name):
        storage = empty(builder, x.dtype, (placement.size,))
        return storage.strided(x.shape, placement.strides, placement.offset)
    return empty(builder, x.dtype, x.shape)


def _lower_step(
    types: Mapping[str, TensorType], tensors: Mapping[str, Tensor], lowering: Lowering, step: Step
) -> list[Tensor]:
    named = {role: tensors[name] for role, name in step.named.items()}
    call = StepCall(step, named, types[step.outputs[0]])
    results = lowering(call, *(tensors[name] for name in step.inputs))
    pairs = zip(step.outputs, [results] if isinstance(results, Tensor) else results, strict=True)
    return [result.to(types[name].dtype).reshape(*types[name].shape) for name, result in pairs]
