"""All that the translation for PyTorch can express."""

from opfarm_suites.dtypes import FLOATS_8, DType
from opfarm_suites.graph import Graph
from opfarm_worker.translation.source import Function, Rule, function_of
from opfarm_worker.translation.torch import rules
from opfarm_worker.translation.torch.call import TorchCall
from opfarm_worker.walker import WEBNN_TYPES, Rulebook, rules_in

RULEBOOK: Rulebook[Rule] = Rulebook("torch", rules_in(rules), (*WEBNN_TYPES, DType.BFLOAT16, *FLOATS_8))
"""PyTorch names int4 and uint4 too, but cannot even convert them."""


def translate(graph: Graph) -> Function:
    return function_of(graph, RULEBOOK, TorchCall)
