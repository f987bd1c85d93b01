"""One node on given operands, by the reference and by ONNX Runtime, which shares no code with it."""

import numpy as np
import onnxruntime
from onnx import helper

from opfarm_suites.models.native import NodeReference


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def whole(*shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def floats(values):
    return np.array(values, np.float32)


class Node:
    """An operand that is None is left out. `outputs` is their number, or their names."""

    def __init__(self, operator, *operands, opset=21, outputs=1, **attributes):
        domain, _, name = operator.rpartition(".")
        inputs = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
        outputs = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
        self.operands = {name: np.asarray(x) for name, x in zip(inputs, operands, strict=True) if name}
        self.proto = helper.make_node(name, inputs, outputs, domain=domain, **attributes)
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.operands.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        opsets = [helper.make_opsetid(*pair) for pair in ({domain: 1} | {"": opset}).items()]
        graph = helper.make_graph([self.proto], "one", declared, results)
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def __str__(self):
        options = (f"{x.name}={helper.get_attribute_value(x)}" for x in self.proto.attribute)
        return " ".join((f"{self.proto.op_type}-{self.model.opset_import[-1].version}", *options))

    def own(self):
        return NodeReference(self.proto, self.model).own(self.operands)

    def wide(self, *operands):
        given = self.operands | dict(zip(self.operands, operands, strict=False))
        return NodeReference(self.proto, self.model).wide(given, self.operands)

    def assert_as_onnxruntime(self):
        for ours, theirs in zip(self.own(), by_onnxruntime(self.model, self.operands), strict=True):
            assert_close(ours, theirs)


def by_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_close(ours, theirs):
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    elif theirs.dtype.kind == "f":
        error = 100 * np.finfo(theirs.dtype).eps * np.abs(theirs).max(initial=0)
        np.testing.assert_allclose(ours, theirs, 0, error, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)
