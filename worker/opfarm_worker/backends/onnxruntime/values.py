"""Values as ONNX Runtime's Python binding takes and gives them, which is only in numpy's own types."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper
from onnxruntime import OrtValue  # type: ignore[import-untyped]

from opfarm_suites.dtypes import INTEGERS_4, Array, format_of
from opfarm_worker.backend import Unsupported
from opfarm_worker.packing import packed, unpacked
from opfarm_worker.translation.onnx.model import Model


def weights_of(model: Model) -> dict[str, Any]:
    return {name: _from_array(array) for name, array in model.outside.items()}


def run(session: Any, model: Model) -> Sequence[Any]:
    """The results, in the order of the model's outputs."""
    names = list(model.outputs.values())
    if not model.needs_ort_values():
        return list(session.run(names, model.feeds, None))
    # Each of these keeps its array alive, which the value inside it does not.
    held = {name: _from_array(np.asarray(value)) for name, value in model.feeds.items()}
    feeds = {name: value._get_c_value() for name, value in held.items()}
    results = session.run_with_ort_values(feeds, names, None)
    return [_to_array(results[position]) for position in range(len(names))]


def _from_array(array: Array) -> Any:
    if hasattr(np, array.dtype.name):
        return OrtValue.ortvalue_from_numpy(np.asarray(array, order="C"))
    if not hasattr(OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise Unsupported(f"the Python binding of this ONNX Runtime is too old to take {array.dtype.name}")
    # The binding takes the shape from the array, of which packed values fill only the first half.
    bits = np.resize(packed(array).view(format_of(array.dtype).unsigned), array.shape)
    return OrtValue.ortvalue_from_numpy_with_onnx_type(bits, helper.np_dtype_to_tensor_dtype(array.dtype))


def _to_array(value: Any) -> Array:
    dtype, shape = helper.tensor_dtype_to_np_dtype(value.element_type()), tuple(value.shape())
    # Only newer bindings can tell the size themselves.
    bits = math.prod(shape) * (4 if dtype.name in INTEGERS_4 else 8 * format_of(dtype).size)
    return unpacked(ctypes.string_at(value.data_ptr(), (bits + 7) // 8), dtype, shape)
