"""From a graph to a program."""

from opfarm_suites.graph import Graph, Step
from opfarm_worker.backend import Float16Mode
from opfarm_worker.lowering import (
    activation,
    convolution,
    elementwise,
    indexing,
    matrix,
    movement,
    normalization,
    pooling,
    quantization,
    recurrent,
    reduction,
    resample,
)
from opfarm_worker.lowering.call import Call, Lowering
from opfarm_worker.lowering.expression.builder import Builder
from opfarm_worker.lowering.expression.tensor import Tensor, empty
from opfarm_worker.lowering.primitives import Buffer, Program

LOWERINGS: dict[str, Lowering] = {
    **activation.family,
    **convolution.family,
    **elementwise.family,
    **indexing.family,
    **matrix.family,
    **movement.family,
    **normalization.family,
    **pooling.family,
    **quantization.family,
    **recurrent.family,
    **reduction.family,
    **resample.family,
}


def lower(graph: Graph, *, float16: Float16Mode, staged: bool) -> Program:
    """With `staged`, no primitive loops over more than a short chunk; without, each loop is whole."""
    builder = Builder(float16, staged)
    tensors = {
        name: empty(builder, graph.types[name].dtype, graph.types[name].shape) for name in graph.inputs
    }
    inputs = {name: tensor.buffer for name, tensor in tensors.items()}
    for step in graph.steps:
        tensors |= _lower_step(graph, step, tensors)

    outputs: dict[str, Buffer] = {}
    taken = {*inputs.values(), *builder.constants}
    for name in graph.outputs:
        buffer = tensors[name].packed()
        outputs[name] = tensors[name].copy().buffer if buffer in taken else buffer
        taken.add(buffer)
    return Program(inputs, builder.constants, tuple(builder.primitives), outputs)


def _lower_step(graph: Graph, step: Step, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    operands = [tensors[name] for name in step.inputs]
    named = {role: tensors[name] for role, name in step.named.items()}
    call = Call(step, named, graph.types[step.outputs[0]])
    results = LOWERINGS[step.operator](call, *operands)
    return {
        name: result.to(graph.types[name].dtype).reshape(*graph.types[name].shape)
        for name, result in zip(
            step.outputs, [results] if isinstance(results, Tensor) else results, strict=True
        )
    }
