"""A model's case as the files of an ONNX test folder."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from onnx import ValueInfoProto, numpy_helper

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Stated
from opfarm_suites.cases.parts import native_graph
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.models.building import build
from opfarm_suites.models.carrying import Value, parts_of, restored

MODEL, DATA, TOLERANCE = "model.onnx", "test_data_set_0", "data.json"
_PRODUCER = "opfarm shrink"
_MOST_INSIDE_BYTES = 2**30


def folder_of(case: Case, shelf: Shelf) -> dict[str, bytes]:
    """The files by their paths. The outputs are the reference's, unless the case states its own."""
    model = case.model
    assert model is not None
    large = sum(tensor.nbytes for tensor in case.inputs.values()) > _MOST_INSIDE_BYTES
    built = build(native_graph(case), case.make_inputs(shelf), weights_outside=large)
    built.model.producer_name = _PRODUCER
    files = {str(position): array.tobytes() for position, array in enumerate(built.outside.values())}
    for number, declared in enumerate(built.model.graph.input):
        files[f"{DATA}/input_{number}.pb"] = _serialized(built.feeds[declared.name], declared)
    for number, declared in enumerate(built.model.graph.output):
        value = _right_value(case, declared.name, shelf)
        files[f"{DATA}/output_{number}.pb"] = _serialized(value, declared)
        if declared.type.HasField("tensor_type"):
            # ONNX's checker wants a shape. Its sizes stay open, so that a wrong one comes back.
            declared.type.tensor_type.shape.SetInParent()
            for _ in parts_of(value)[0].shape:
                declared.type.tensor_type.shape.dim.add()
    tolerance = _tolerance(case).model_dump_json(include={"rtol", "atol"}).encode()
    return {MODEL: built.model.SerializeToString(), TOLERANCE: tolerance, **files}


def is_ours(model: Path) -> bool:
    """Whether `folder_of` wrote this file. The producer's name stands at its start."""
    with suppress(OSError), model.open("rb") as file:
        return _PRODUCER.encode() in file.read(32)
    return False


def _tolerance(case: Case) -> Stated:
    """ONNX's own would hide a small fault of several nodes. With none, only rounding is allowed for."""
    model = case.model
    assert model is not None
    if case.expected:
        return model.stated
    several = sum(node.computes for node in model.nodes) > 1
    return Stated(rtol=0, atol=0) if several and not model.reads_results else Stated()


def _right_value(case: Case, name: str, shelf: Shelf) -> Value:
    model = case.model
    assert model is not None
    if name not in case.expected:
        return restored(model.results[name].make(shelf), model.foreign.get(name))
    stated, foreign = case.expected[name].make(shelf), model.stated.foreign.get(name)
    # A double is stated as it is measured, in float32, and is carried as its bits.
    if foreign and foreign.element == "float64":
        stated = stated.astype(np.float64).view(np.uint64)
    return restored(stated, foreign)


def _serialized(value: Value, declared: ValueInfoProto) -> bytes:
    if declared.type.HasField("optional_type"):
        data: bytes = numpy_helper.from_optional(value, declared.name).SerializeToString()
    elif isinstance(value, list):
        data = numpy_helper.from_list(value, declared.name).SerializeToString()
    else:
        data = numpy_helper.from_array(parts_of(value)[0], declared.name).SerializeToString()
    return data
