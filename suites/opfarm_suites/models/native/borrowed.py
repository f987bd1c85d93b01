"""The operators that `onnx.reference` computes for us, and the calls in which it is not to be trusted."""

from importlib import import_module
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto
from packaging.version import Version

from opfarm_suites.dtypes import Array
from opfarm_suites.models.carrying import Value, each, parts_of
from opfarm_suites.models.native.call import Formula, NoReference

_PACKAGES = {
    "": "onnx.reference.ops",
    "ai.onnx.ml": "onnx.reference.ops.aionnxml",
    "ai.onnx.preview.training": "onnx.reference.ops.aionnx_preview_training",
}
"""They take a while to import, and many models need none."""
_IN_FLOAT32 = {
    "CausalConvWithState",
    "LinearAttention",
    "SVMClassifier",
    "SVMRegressor",
    "TreeEnsembleClassifier",
}
"""It computes these in float32, whatever it is given."""
_ONCE_WRONG = {"GRU", "LSTM", "LpNormalization", "OneHot", "RNN", "ScatterElements"}
_MENDED_IN = Version("1.24")
"""onnx 1.19 gives wrong results for some calls of those. This is the first release that was found right."""
_USUAL_ACTIVATIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}


def formula(node: NodeProto, opset: int) -> Formula | None:
    """Gives None where it has no code of its own for the operator."""
    if node.domain not in _PACKAGES or node.op_type in _IN_FLOAT32:
        return None
    if node.op_type in _ONCE_WRONG and Version(onnx.__version__) < _MENDED_IN:
        raise NoReference(f"The reference of {node.op_type} needs onnx {_MENDED_IN} or later.")
    # Bodies are ours to run, so it gets nothing to run one with.
    bodiless = {} if node.domain else {"evaluator_cls": lambda body: None}
    try:
        kind = import_module(_PACKAGES[node.domain]).load_op(node.domain, node.op_type, opset, **bodiless)
    except RuntimeError:
        return None
    if not isinstance(kind, type):
        return None
    operator = kind(
        node, {"log": lambda *_: None, "opsets": {node.domain: opset}, "new_ops": {}, "verbose": 0}
    )
    # It keeps float attributes in float32, and would compute `1 - momentum` in that type.
    vars(operator).update({name: float(x) for name, x in vars(operator).items() if isinstance(x, np.float32)})

    def run(*operands: Value, **attributes: Any) -> tuple[Value, ...]:
        if node.op_type in _USUAL_ACTIVATIONS:
            _require_usual_recurrence(node.op_type, *operands, **attributes)
        if node.op_type == "TopK" and attributes.get("sorted") == 0:
            raise NoReference("ONNX leaves the order of TopK's results open where they are not sorted.")
        results = tuple(operator.run(*(each(_read_only, operand) for operand in operands)))
        if not all(isinstance(part, np.ndarray | np.generic) for x in results for part in parts_of(x)):
            raise NoReference(
                f"{node.op_type} gives a map or a sparse tensor, which opfarm does not compare."
            )
        return results

    return run


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _require_usual_recurrence(operator: str, x: Any, *others: Any, **attributes: Any) -> None:
    """It ignores these options without a word."""
    usual, lengths = _USUAL_ACTIVATIONS[operator], others[3] if len(others) > 3 else None
    activations = [name.decode() for name in attributes.get("activations", ())]
    ignored = {
        "activations": activations not in ([], usual, usual * 2),
        "clip": "clip" in attributes,
        "input_forget": attributes.get("input_forget"),
        "sequence_lens": lengths is not None and (lengths != x.shape[attributes.get("layout", 0)]).any(),
    }
    for option, is_used in ignored.items():
        if is_used:
            raise NoReference(f"opfarm has no reference for {operator} with its option {option}.")
