"""Drawn graphs and sequences are valid, say something, and have what optimisers and caches act on."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.graphs.drawing import MOST_STEPS, graph
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.exploring.stream import named, unit_of
from opfarm_suites.exploring.twins import sequence
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.operators.samples import F32
from opfarm_suites.reference.evaluation import true_values
from opfarm_suites.reference.reference import evaluate

EVERY = [(name, dtype) for name, operator in OPERATORS.items() for dtype in operator.dtypes]


def origins(pairs, each):
    return [
        Origin.drawn(Dice(f"{name}/{dtype}/{n}"), name, dtype) for name, dtype in pairs for n in range(each)
    ]


@pytest.fixture(scope="module")
def graphs():
    return [graph(origin) for origin in origins(EVERY, 2)]


@pytest.fixture(scope="module")
def convolutions():
    return [graph(origin) for origin in origins([("conv2d", F32)], 500)]


def producer(case, name):
    return next((step for step in case.steps if name in step.outputs), None)


def test_every_operator_and_type_has_valid_graphs_of_a_few_steps(graphs):
    for case in graphs:
        resolve(case)
        case.make_inputs()
        assert case.operator in {step.operator for step in case.steps}, case.id
        read = {name for step in case.steps for name in step.operands} | set(case.outputs)
        assert all(read.intersection(step.outputs) for step in case.steps), case.id
    lengths = Counter(len(case.steps) for case in graphs)
    assert set(range(2, 13)) <= set(lengths)
    assert max(lengths) <= MOST_STEPS + 1
    assert lengths[1] < len(graphs) / 100


def test_few_graphs_give_one_value_throughout_or_nan(graphs):
    outputs = [evaluate(resolve(case), case.make_inputs())[case.outputs[0]].astype(float) for case in graphs]
    assert sum(y.size > 1 and y.min() == y.max() for y in outputs) < len(outputs) / 10
    assert sum(np.isnan(y).mean() > 0.5 for y in outputs) < len(outputs) / 100


def test_tensors_have_several_readers_and_intermediates_are_outputs(graphs):
    seen = Counter()
    for case in graphs:
        readers = Counter(name for step in case.steps for name in set(step.operands))
        seen["fan-out"] += any(count > 1 and name not in case.inputs for name, count in readers.items())
        seen["inner output"] += any(name in readers for name in case.outputs)
        seen["constant"] += any(x.constant for x in case.inputs.values())
        seen["layout"] += any(x.layout for x in case.inputs.values())
    assert min(seen.values()) > len(graphs) / 20, seen


def test_a_convolution_meets_what_optimisers_fuse_into_it(convolutions):
    pairs = {
        (before.operator, step.operator)
        for case in convolutions
        for step in case.steps
        if (before := producer(case, step.inputs[0]))
    }
    after = ("add", "mul", "relu", "clamp", "batchNormalization", "transpose", "conv2d", "quantizeLinear")
    assert {("conv2d", name) for name in after} <= pairs
    assert {(name, "conv2d") for name in ("pad", "transpose", "mul", "dequantizeLinear")} <= pairs


def test_scales_and_zero_points_agree_in_some_graphs_and_not_in_others(convolutions):
    seen = set()
    for case in convolutions:
        conv, inputs = next(step for step in case.steps if step.operator == "conv2d"), case.make_inputs()
        steps = [producer(case, name) for name in conv.operands]
        if len(steps) == 3 and all(step and step.operator == "dequantizeLinear" for step in steps):
            x, weights, bias = (inputs[step.inputs[1]].ravel() for step in steps)
            seen.add(("product", bool(np.isclose(x[0] * weights[0], bias[0], rtol=1e-6, atol=0))))
            seen.add(("per channel", weights.size > 1))
            seen.add(("zero point", bool(inputs[steps[1].inputs[2]].astype(int).any())))
    assert len(seen) == 6


def test_a_grid_mostly_suits_the_results_although_drawing_computes_none(convolutions):
    levels = []
    for case in convolutions[:250]:
        for step in case.steps:
            before = producer(case, step.inputs[0])
            if step.operator == "quantizeLinear" and before and before.operator == "conv2d":
                integers = true_values(resolve(case), case.make_inputs())[step.outputs[0]].astype(float)
                levels.append(len(np.unique(integers)) / min(integers.size, 32))
    assert len(levels) > 40
    assert np.mean(np.array(levels) >= 0.25) > 0.85


def test_twins_are_valid_and_differ_in_each_way():
    seen = Counter()
    for origin in origins(EVERY, 1):
        members = sequence(origin)
        assert [case.id for case in members] == [f"{origin.id}-{n + 1}" for n in range(len(members))]
        assert len(members) >= 2
        assert {case.sequence for case in members} == {origin.id}
        for one, other in combinations(map(resolve, members), 2):
            if len(one.steps) != len(other.steps):
                seen["steps"] += 1
            elif one.types == other.types:
                seen["values" if one.steps == other.steps else "an option alone"] += 1
            else:
                seen["shapes"] += 1
    assert len(seen) == 4
    assert min(seen.values()) >= 30, seen


def test_any_member_of_a_drawn_sequence_names_the_whole():
    unit = next(unit for unit in map(unit_of, origins([("gemm", F32)], 200)) if len(unit) > 1)
    assert [named(case.id) for case in unit] == [unit] * len(unit)
