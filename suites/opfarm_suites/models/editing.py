"""A model's case on other operands, with the results that the reference gives for those."""

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import ModelProto, NodeProto, helper

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Node
from opfarm_suites.cases.parts import outside_reads
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.dtypes import Array
from opfarm_suites.errors import BadInput
from opfarm_suites.models.carrying import Value, holds_floats, parts_of, restored
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.reading import read_model


class Editor:
    def __init__(self, case: Case, shelf: Shelf) -> None:
        model = case.model
        assert model is not None
        self._case, self._model, self._shelf = case, model, shelf
        self._values = {
            name: restored(case.inputs[name].make(shelf), model.foreign.get(name))
            for name in outside_reads(model.nodes)
        }
        self.operands = {name: x for name, x in self._values.items() if isinstance(x, np.ndarray)}
        """The tensors that the nodes read from outside."""
        self.nodes = [NodeProto.FromString(node.proto) for node in model.nodes]

    def on(self, changed: Mapping[str, Array], shelf: Shelf) -> Case | None:
        """Gives None where the nodes refuse these operands, or would no longer be judged as they were."""
        case, values = self._case, self._values | dict(changed)
        assert case.place is not None
        proto = ModelProto.FromString(self._model.header)
        proto.graph.node.extend(self.nodes)
        proto.graph.output.extend(map(helper.make_empty_tensor_value_info, case.outputs))
        weights = {name: x for name, x in values.items() if case.inputs[name].constant}
        feeds = {name: x for name, x in values.items() if name not in weights}
        try:
            whole, *_ = read_model(case.place.model, Loaded(proto, weights), feeds, shelf)
        except BadInput:
            return None
        assert whole.model is not None
        alike = list(map(_kind, whole.model.nodes)) == list(map(_kind, self._model.nodes))
        if (
            not alike
            or whole.outputs != case.outputs
            or _oddities(whole, shelf) - _oddities(case, self._shelf)
        ):
            return None
        return whole.but(id=case.id, operator=case.operator, row=case.row, place=case.place)


def _kind(node: Node) -> object:
    return node.name, node.computes, bool(node.steps), bool(node.unjudged)


def _oddities(case: Case, shelf: Shelf) -> set[tuple[str, str]]:
    """Results that are empty or not finite. Bringing one in would test something else."""
    found = set()
    for name, array in _results(case, shelf):
        if not array.size:
            found.add((name, "empty"))
        elif holds_floats(array) and not np.isfinite(array).all():
            found.add((name, "not finite"))
    return found


def _results(case: Case, shelf: Shelf) -> Iterator[tuple[str, Array]]:
    assert case.model is not None
    for name, tensor in case.model.results.items():
        value: Value = restored(tensor.make(shelf), case.model.foreign.get(name))
        yield from ((name, part) for part in parts_of(value))
