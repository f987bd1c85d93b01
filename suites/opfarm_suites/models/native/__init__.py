"""The right answer of one ONNX node that does not map onto opfarm's operators. Start at `running.py`."""

import warnings
from collections.abc import Mapping

import numpy as np
from onnx import ModelProto, NodeProto

from opfarm_suites.models.carrying import Value
from opfarm_suites.models.native.call import NoReference, Typed, type_of
from opfarm_suites.models.native.running import Context, Runner

__all__ = ["NoReference", "NodeReference"]


class NodeReference:
    """Both methods give a result for each output that has a name, and raise nothing but NoReference.

    Operands are all that the node reads. A result is None where ONNX leaves it open.
    """

    def __init__(self, node: NodeProto, header: ModelProto) -> None:
        self._runner = Runner(node, Context.of(header))

    def own(self, operands: Mapping[str, Value]) -> list[Value]:
        """Operands and results have their ONNX types. Floats are computed in float64, and rounded once."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return [result.own for result in self._results(operands, operands)]

    def wide(self, operands: Mapping[str, Value], like: Mapping[str, Value]) -> list[Value]:
        """Floats may come as float64, and leave as that. `like` shows the operands' ONNX types."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return [result.wide for result in self._results(operands, like)]

    def _results(self, operands: Mapping[str, Value], like: Mapping[str, Value]) -> list[Typed]:
        scope = {name: Typed(value, type_of(like.get(name, value))) for name, value in operands.items()}
        return [result for _, result in self._runner.run(scope)]
