"""Faults of the oldest ONNX Runtime, each shown with nothing of opfarm. The script runs one, by name.

Each gives the runtime's answer and the right one, and the script exits with 0 if they agree. One fault cannot
be shown reliably: Min and Max of float16 write beyond their output when they broadcast, so that the process
sometimes aborts. microsoft/onnxruntime#22135 mended that.
"""

import os
import sys

import numpy as np
import onnx

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

HEAD = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]> fault '


def run(graph, **feeds):
    model = onnx.parser.parse_model(HEAD + graph).SerializeToString()
    return onnxruntime.InferenceSession(model).run(None, feeds)[0].ravel().tolist()


def quantizing_float16_truncates():
    graph = "(float16[2] x, float16 scale, int8 zero) => (int8[2] y) {y = QuantizeLinear(x, scale, zero)}"
    x, scale, zero = np.array([0.75, -1.75], "e"), np.array(1, "e"), np.array(0, "b")
    return run(graph, x=x, scale=scale, zero=zero), [1, -2]


def an_average_counts_what_lies_beyond_the_padding():
    pool = "AveragePool<kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1>"
    graph = f"(float[1, 1, 3] x) => (float[1, 1, 2] y) {{y = {pool}(x)}}"
    return run(graph, x=np.full((1, 1, 3), 4, "f")), [4, 4]


def a_skipping_normalization_ignores_its_bias():
    node = "com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.0>(x, x, gamma, bias)"
    graph = f"(float[1, 1, 2] x, float[2] gamma, float[2] bias) => (float[1, 1, 2] y) {{y = {node}}}"
    return run(graph, x=np.ones((1, 1, 2), "f"), gamma=np.ones(2, "f"), bias=np.float32([0, -4])), [1, -1]


FAULTS = (
    quantizing_float16_truncates,
    an_average_counts_what_lies_beyond_the_padding,
    a_skipping_normalization_ignores_its_bias,
)

if __name__ == "__main__":
    actual, right = globals()[sys.argv[1]]()
    sys.exit(0 if actual == right else f"wrong: {actual}")
