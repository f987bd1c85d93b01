"""Tiny models, in ONNX's text form, as files."""

import onnx
from onnx import numpy_helper, parser

NEGATION = "g (float[2] x) => (float[2] y) { y = Neg(x) }"


def parsed(graph, **weights):
    model = parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1, "my": 1]> {graph}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def saved(path, model=NEGATION, **weights):
    """Writes the message as it is, whatever its tensors say about other files."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((parsed(model, **weights) if isinstance(model, str) else model).SerializeToString())
    return path


def saved_as_test(folder, x, y):
    saved(folder / "model.onnx")
    (folder / "test_data_set_0").mkdir()
    for name, array in (("input_0.pb", x), ("output_0.pb", y)):
        onnx.save_tensor(numpy_helper.from_array(array), folder / "test_data_set_0" / name)
    return folder
