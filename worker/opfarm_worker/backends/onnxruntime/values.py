"""Values as ONNX Runtime's Python binding takes and gives them, which is only in numpy's own types."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import helper
from onnxruntime import OrtValue  # type: ignore[import-untyped]

from opfarm_suites.dtypes import Array, format_of, numpy_type
from opfarm_suites.graph import Graph
from opfarm_suites.models.carrying import TEXT
from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.model import Model


def weights_of(model: Model) -> dict[str, Any]:
    return {name: OrtValue.ortvalue_from_numpy(array) for name, array in model.outside.items()}


def run(session: Any, model: Model) -> Sequence[Any]:
    """The results, in the order of the model's outputs."""
    names = list(model.outputs.values())
    if not (narrow := _narrow_types(model.graph, [*model.feeds, *names])):
        return list(session.run(names, model.feeds, None))
    feeds = {name: _as_bits(np.asarray(value)) for name, value in model.feeds.items()}
    results = session.run_with_ort_values(feeds, names, None)
    return [
        _from_bits(results[position], narrow[name]) if name in narrow else results[position].numpy()
        for position, name in enumerate(names)
    ]


def _narrow_types(graph: Graph, names: Sequence[str]) -> Mapping[str, np.dtype[Any]]:
    """Those of the values whose type numpy lacks, such as bfloat16."""
    foreign = {name: x for name, x in graph.onnx.foreign.items() if name in names} if graph.onnx else {}
    narrow = {
        n: numpy_type(x.element)
        for n, x in foreign.items()
        if x.element != TEXT and not hasattr(np, x.element)
    }
    if any(format_of(dtype).width < 8 for dtype in narrow.values()):
        raise Unsupported("opfarm cannot pass ONNX Runtime an input or an output of fewer than 8 bits")
    if narrow and any(x.sequence or x.element == TEXT for x in foreign.values()):
        raise Unsupported(
            "opfarm cannot pass ONNX Runtime strings or sequences beside a type that numpy lacks"
        )
    return narrow


def _as_bits(array: Array) -> Any:
    bits = np.array(array, order="C").view(format_of(array.dtype).unsigned)
    return OrtValue.ortvalue_from_numpy_with_onnx_type(
        bits, helper.np_dtype_to_tensor_dtype(array.dtype)
    )._get_c_value()


def _from_bits(value: Any, dtype: np.dtype[Any]) -> Array:
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(data, dtype).reshape(value.shape())
