"""Single calls: that they are valid, and that they reach all that a fault may depend on."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import chain, combinations, islice

import numpy as np
import pytest

from opfarm_suites.dtypes import wide
from opfarm_suites.exploring import calls
from opfarm_suites.exploring.calls import Unfit, draw_call, drawn, results_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.draw import Draw
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.exploring.single import single_call
from opfarm_suites.exploring.stream import units
from opfarm_suites.layout import Layout
from opfarm_suites.operators import OPERATORS, parameters
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.operators.windows import arranged
from opfarm_suites.tensor import DType

SMALL = 2**17


def singles(operator, dtype, count):
    return [single_call(Origin.drawn(Dice(f"test/{n}"), operator, dtype)) for n in range(count)]


@cache
def thousand(glob):
    """The single calls among what `--count 1000` draws."""
    cases = islice(chain.from_iterable(units(1, [glob])), 1000)
    return [case for case in cases if len(case.steps) == 1 and case.size < SMALL]


@pytest.mark.parametrize("name", OPERATORS)
def test_calls_are_valid_in_every_type_and_vary_every_option_and_operand(name, monkeypatch):
    monkeypatch.delattr(calls, "typical")  # No drawer here should need that last resort.
    operator, seen = OPERATORS[name], defaultdict(set)
    for dtype in operator.dtypes:
        for case in singles(name, dtype, 90 // len(operator.dtypes)):
            if case.size < SMALL:
                (step,) = resolve(case).steps
                case.make_inputs()
                for option in (*operator.parameters, *operator.named):
                    seen[option].add(repr(step.options.get(option, option in step.named)))
    assert [option for option, values in seen.items() if len(values) < 2] == []


@pytest.mark.parametrize("shape", [(), (1,), (7,), (3, 8), (2, 3, 4), (1, 1, 1, 1), (2, 6, 9, 8)])
def test_a_call_on_a_given_operand_has_that_operand_or_is_unfit(shape):
    fitting = set()
    for name, operator in OPERATORS.items():
        try:
            result = draw_call(Dice(f"{name}{shape}"), name, operator.dtypes[0], on=shape, tame=True)
        except Unfit:
            continue
        fitting.add(name)
        assert result.inputs[1 if name == "where" else 0].shape == shape
        assert results_of(result, operator.dtypes[0])
    allowed = {name for name, operator in OPERATORS.items() if len(shape) in operator.ranks}
    assert fitting == allowed or (shape == (1, 1, 1, 1) and fitting < allowed)


@pytest.mark.parametrize("name", sorted(calls.DRAWERS))
def test_a_record_alone_is_enough_to_draw_even_an_operator_with_related_shapes(name, monkeypatch):
    monkeypatch.setattr(calls, "DRAWERS", {})
    graphs = [resolve(case) for case in singles(name, OPERATORS[name].dtypes[0], 20) if case.size < SMALL]
    assert len({tuple(map(str, graph.types.values())) for graph in graphs}) >= 8


def test_an_option_of_a_later_edition_changes_no_call_of_this_one():
    old = OPERATORS["reduceSum"]
    new = replace(old, parameters={"added": replace(parameters.flag(False), since=2), **old.parameters})

    def options_and_operands(operator, edition):
        for number in range(20):
            draw = Draw(Dice(str(number), edition), operator, DType.FLOAT32, on=None, tame=False)
            result = drawn(draw).call
            yield dict(result.options), vars(result.inputs[0])

    assert list(options_and_operands(new, 1)) == list(options_and_operands(old, 1))
    assert any(
        "added" in new_option(Draw(Dice(str(n), 2), new, DType.FLOAT32, None, False)) for n in range(9)
    )


def new_option(draw):
    return draw.call(draw.x((2, 3))).options


def values_of(case):
    return [wide(array).ravel() for array in case.make_inputs().values()]


def test_a_thousand_cases_reach_every_power_of_two_of_an_integer_with_both_signs():
    reached = set()
    for case in thousand("max/int64/*"):
        for array in case.make_inputs().values():
            reached |= {(n < 0, abs(n).bit_length()) for n in np.unique(array.ravel()[:64]).tolist()}
    assert reached >= {(negative, bits) for negative in (False, True) for bits in range(1, 64)} | {(True, 64)}


def test_a_thousand_cases_reach_every_binade_of_a_float_and_its_ties_and_special_values():
    values = np.concatenate([each for case in thousand("floor/float32/*") for each in values_of(case)])
    finite = values[np.isfinite(values) & (values != 0)]
    assert set(np.frexp(finite)[1].tolist()) == set(range(-148, 129))
    assert {0.5, -0.5, 2.5, -3.5, math.inf, -math.inf, float(np.finfo("f").max)} <= set(values.tolist())
    assert np.isnan(values).any()
    assert np.signbit(values[values == 0]).any()


def test_sizes_cross_the_limits_of_devices_on_one_axis_while_most_cases_stay_small():
    cases = singles("add", DType.FLOAT32, 1500)
    shapes = [tensor.shape for case in cases for tensor in case.inputs.values()]
    lengths = {length for shape in shapes for length in shape}
    assert lengths >= {*range(1, 34), 63, 64, 65, 127, 128, 129, 255, 256, 257}
    for limit in (2048, 4096, 8192, 16384, 32768, 65535):
        assert any(limit < length <= limit + 5 for length in lengths), limit
    assert {len(shape) for shape in shapes} == set(range(9))
    assert sorted(case.size for case in cases)[len(cases) * 9 // 10] <= 2**14


def test_every_layout_and_every_choice_of_constants_is_drawn():
    inputs = [case.inputs.values() for case in thousand("mul/*")]
    assert {tensor.layout for tensors in inputs for tensor in tensors} == {None, *Layout}
    constants = {tuple(tensor.constant for tensor in tensors) for tensors in inputs}
    assert constants >= {(False,), (False, False), (False, True), (True, False), (True, True)}


def _of_windows(options):
    top, bottom, left, right = options["padding"]
    for axis, side in enumerate("hw"):
        yield f"stride {side}", options["strides"][axis] > 1
        yield f"dilation {side}", options["dilations"][axis] > 1
    yield "uneven rows", top != bottom
    yield "uneven columns", left != right


def _of_convolution(case, step, shapes):
    options = step.options
    batch, channels, _, width = arranged(shapes[0], options["inputLayout"], "nchw")
    height, breadth = arranged(shapes[1], options["filterLayout"], "hw")
    yield from _of_windows(options)
    yield from {"groups": options["groups"] > 1, "bias": "bias" in step.named, "batch": batch > 1}.items()
    yield from {"nhwc": options["inputLayout"] == "nhwc", "oblong": height != breadth}.items()
    yield from {"odd channels": channels % 2, "wide": width > 8}.items()
    yield "constant filter", case.inputs[step.inputs[1]].constant


def _of_pool(case, step, shapes):
    yield from _of_windows(step.options)
    yield "ceil", step.options["outputShapeRounding"] == "ceil"
    yield "nhwc", step.options["layout"] == "nhwc"
    yield "oblong", len(set(step.options["windowDimensions"])) > 1


def _of_gemm(case, step, shapes):
    options, (rows, columns) = step.options, shapes[-1]
    depth = math.prod(shapes[0]) // rows
    yield from ((name, options[name]) for name in ("aTranspose", "bTranspose"))
    yield from {"alpha": options["alpha"] != 1, "beta": options["beta"] != 1, "c": "c" in step.named}.items()
    yield from {"one row": rows == 1, "past a tile": depth > 32, "whole vectors": columns % 4 == 0}.items()


def _of_reduction(case, step, shapes):
    axes, shape = step.options["axes"], shapes[0]
    yield from {"keep": step.options["keepDimensions"], "several": len(axes) > 1, "first": 0 in axes}.items()
    yield from {"last": len(shape) - 1 in axes, "rank 4": len(shape) >= 4, "unit axis": 1 in shape}.items()
    yield "long", math.prod(shape[axis] for axis in axes) > 64
    yield "all negative", (values_of(case)[0] < 0).all()


@pytest.mark.parametrize(
    ("operator", "conditions"),
    [
        ("conv2d", _of_convolution),
        ("convTranspose2d", _of_convolution),
        ("averagePool2d", _of_pool),
        ("gemm", _of_gemm),
        ("reduceMax", _of_reduction),
    ],
)
def test_any_three_conditions_come_together_within_a_thousand_cases(operator, conditions):
    names, met = set(), set()
    for case in thousand(f"{operator}/*"):
        graph = resolve(case)
        (step,) = graph.steps
        shapes = [graph.types[name].shape for name in (*step.inputs, *step.outputs)]
        holding = dict(conditions(case, step, shapes)) | {"float16": case.dtype is DType.FLOAT16}
        names |= holding.keys()
        met |= set(combinations(sorted(name for name in holding if holding[name]), 3))
    assert set(combinations(sorted(names), 3)) - met == set()
