"""From a graph to a script of tfjs calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import Array, DType, TensorType
from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.tfjs import rules
from opfarm_worker.translation.tfjs.recorder import (
    Operand,
    RecordedCall,
    Recorder,
    Tensor,
    TfjsCall,
    Translation,
    written,
)
from opfarm_worker.translation.tfjs.rules.elementwise import LOGIC, TESTS
from opfarm_worker.walker import Rulebook, Walk, rules_in

TRANSLATIONS: Mapping[str, Translation] = rules_in(rules)
_IN_VERSION_0 = ("clamp", "concat", "max", "min", "pad", "slice", "split")
"""The other functions of 0.x differ from today's in their arguments or their meaning."""
_GIVING_BOOL = (*TESTS, *LOGIC)
RULEBOOK = Rulebook("tfjs", TRANSLATIONS, (DType.FLOAT32, DType.INT32, DType.UINT8))


class ScriptOutput(TypedDict):
    name: str
    dtype: DType
    value: object


@dataclass(frozen=True)
class Script:
    steps: list[RecordedCall]
    outputs: list[ScriptOutput]
    arrays: Mapping[str, Array]
    decomposed: tuple[str, ...]


def translate(graph: Graph, inputs: Mapping[str, Array], version: str | None = None) -> Script:
    walk, tf = Walk(graph, RULEBOOK), Recorder()
    operands: dict[str, Operand] = {}

    def apply(translation: Translation, step: Step) -> list[Operand]:
        if version and version.startswith("0.") and step.operator not in _IN_VERSION_0:
            raise Unsupported(f"of tfjs {version}, opfarm runs only {', '.join(_IN_VERSION_0)}")
        _require_uint8_as_truth(step, walk.types, operands)
        for name in step.operands:
            if name not in operands:
                array = inputs[name]
                array = array.astype(np.int32) if array.dtype == np.uint8 else array
                operands[name] = _operand(tf.upload(array), walk.types[name])
        named = {role: operands[name] for role, name in step.named.items()}
        call = TfjsCall(step, named, walk.types[step.outputs[0]], tf)
        results = translation(call, *(operands[name] for name in step.inputs))
        pairs = zip(step.outputs, [results] if isinstance(results, Tensor) else results, strict=True)
        return [_operand(x, walk.types[name], is_bool=step.operator in _GIVING_BOOL) for name, x in pairs]

    walk.visit(operands, apply)
    outputs = [
        ScriptOutput(name=name, dtype=graph.types[name].dtype, value=written(operands[name]))
        for name in graph.outputs
    ]
    return Script(tf.calls, outputs, tf.arrays, walk.decomposed)


def _operand(x: Tensor, type: TensorType, *, is_bool: bool = False) -> Operand:
    return Operand(x.tf, x.name, x.part, dtype=type.dtype, shape=type.shape, is_bool=is_bool)


def _require_uint8_as_truth(
    step: Step, types: Mapping[str, TensorType], known: Mapping[str, Operand]
) -> None:
    """tfjs has float32, int32 and bool. The last serves for a uint8 that is only true or false."""
    if step.operator in LOGIC:
        return
    first, *numbers = step.operands
    casts_truth = step.operator == "cast" and first in known and known[first].is_bool
    if step.operator != "where" and not casts_truth:
        numbers.append(first)
    if step.operator not in _GIVING_BOOL:
        numbers += step.outputs
    if any(types[name].dtype is DType.UINT8 for name in numbers):
        raise Unsupported("tfjs has no uint8")
