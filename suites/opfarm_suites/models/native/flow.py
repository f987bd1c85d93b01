"""The operators that run subgraphs."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from opfarm_suites.models.carrying import parts_of
from opfarm_suites.models.native.call import ABSENT, Ints, NoReference, Typed

Subgraph: TypeAlias = Callable[..., list[Typed]]

MOST_TRIPS = 100_000


def if_(condition: Typed, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Typed]:
    return then_branch() if condition.tensor.item() else else_branch()


def loop(most: Typed = ABSENT, condition: Typed = ABSENT, *state: Typed, body: Subgraph) -> list[Typed]:
    trips: list[list[Typed]] = []
    going = Typed.of(np.array(True)) if condition.value is None else condition
    while going.tensor.item() and (most.value is None or len(trips) < most.tensor.item()):
        if len(trips) == MOST_TRIPS:
            raise NoReference(f"The Loop had not ended after {MOST_TRIPS:,} trips.")
        going, *results = body(Typed.of(np.array(len(trips), np.int64)), going, *state)
        state = tuple(results[: len(state)])
        trips.append(results[len(state) :])
        if condition.value is None and not going.tensor.item():
            raise NoReference("ONNX has a Loop without a condition ignore its body's, and runtimes do not.")
    return [*state, *(_stacked(column, 0) for column in zip(*trips, strict=True))]


def scan(
    *operands: Typed,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Typed]:
    state, rows = operands[:-num_scan_inputs], []
    for i, x in enumerate(operands[-num_scan_inputs:]):
        ordered = np.moveaxis(x.tensor, _at(scan_input_axes, i), 0)[:: _step(scan_input_directions, i)]
        rows.append([x.holding(np.asarray(row)) for row in ordered])
    trips = []
    for elements in zip(*rows, strict=True):
        results = body(*state, *elements)
        state = tuple(results[: len(state)])
        trips.append(results[len(state) :])
    columns = enumerate(zip(*trips, strict=True))
    scanned = (_stacked(x[:: _step(scan_output_directions, i)], _at(scan_output_axes, i)) for i, x in columns)
    return [*state, *scanned]


def batched_scan(
    lengths: Typed, *operands: Typed, body: Subgraph, num_scan_inputs: int, directions: Ints = ()
) -> list[Typed]:
    """Scan as opset 8 has it, with a first axis for the batch."""
    if lengths.value is not None:
        raise NoReference("opfarm has no reference for Scan with its option sequence_lens.")
    batch = ([x.holding(x.tensor[i, ...]) for x in operands] for i in range(len(operands[0].tensor)))
    runs = [
        scan(*x, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions) for x in batch
    ]
    return [_stacked(column, 0) for column in zip(*runs, strict=True)]


def sequence_map(*operands: Typed, body: Subgraph) -> list[Typed]:
    trips = [
        body(*(x.holding(x.value[i]) if isinstance(x.value, list) else x for x in operands))
        for i in range(len(parts_of(operands[0].value)))
    ]
    return [column[0].holding([x.tensor for x in column]) for column in zip(*trips, strict=True)]


def _stacked(column: Sequence[Typed], axis: int) -> Typed:
    return column[0].holding(np.stack([x.tensor for x in column], axis))


def _at(values: Ints, i: int) -> int:
    return values[i] if values else 0


def _step(directions: Ints, i: int) -> int:
    return -1 if _at(directions, i) else 1


def control(operator: str, opset: int) -> Subgraph | None:
    scanning = batched_scan if opset < 9 else scan
    table: dict[str, Subgraph] = {"If": if_, "Loop": loop, "Scan": scanning, "SequenceMap": sequence_map}
    return table.get(operator)
