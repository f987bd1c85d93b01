"""The search for the fewest nodes, against faults that are plain functions of a part."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opfarm_orchestrator.coordination.narrowing import Narrowing
from opfarm_orchestrator.coordination.unexplained import MAX_TRIALS
from opfarm_suites.cases.model import Model, Node, Place
from opfarm_suites.cases.operand import Tensor
from opfarm_suites.cases.parts import Cutter
from opfarm_suites.cases.recipes import Ramp

X = Tensor(dtype="float32", shape=(1,), recipe=Ramp())


def model_of(operands, shapes=()):
    """Node n writes `tn`, and reads the results of the nodes that `operands[n]` lists, or else the input."""
    nodes = [
        Node(
            number=n,
            name=f"n{n}",
            operator="Op",
            proto=b"",
            reads=tuple(f"t{each}" for each in read) or ("x",),
            writes=(f"t{n}",),
            computes=n not in shapes,
        )
        for n, read in enumerate(operands)
    ]
    results = {node.writes[0]: X for node in nodes}
    outputs = [name for name in results if not any(name in node.reads for node in nodes)]
    model = Model(header=b"", nodes=tuple(nodes), results=results)
    return Cutter(model, {"x": X}, outputs, Place(model="m")).whole()


def chain(length):
    return model_of([[], *([n] for n in range(length - 1))])


def fusion(*numbers):
    """It needs all these nodes, of which only the last may give an output."""

    def fails(part):
        whole = {node.number for node in part.model.nodes}.issuperset(numbers)
        return whole and not any(f"t{number}" in part.outputs for number in numbers[:-1])

    return fails


def narrowed(whole, fails, width=12):
    """Also gives the parts of each round."""
    search, rounds = Narrowing(whole, width), []
    while search.asked:
        rounds.append(search.asked)
        search.hear([fails(part) for part in search.asked])
    return [place.number for place in search.places], rounds


@given(st.data())
def test_a_fused_pair_is_found_in_any_graph(data):
    length = data.draw(st.integers(2, 70))
    first = data.draw(st.integers(0, length - 2))
    second = data.draw(st.integers(first + 1, length - 1))
    earlier = (st.lists(st.integers(0, n - 1), max_size=2) for n in range(1, length))
    operands = [[], *([each for each in data.draw(drawn) if each != first] for drawn in earlier)]
    operands[second].append(first)
    width = data.draw(st.sampled_from([1, 3, 12]))

    found, rounds = narrowed(model_of(operands), fusion(first, second), width)

    assert found == [first, second]
    assert max(map(len, rounds)) <= width


@pytest.mark.parametrize(("length", "start"), [(265, 3), (265, 250), (3000, 2900)])
def test_a_large_model_costs_a_few_trials_and_a_few_times_its_nodes(length, start):
    wanted = list(range(start, start + 9))

    found, rounds = narrowed(chain(length), fusion(*wanted))

    assert found == wanted
    assert len(rounds) <= MAX_TRIALS / 2
    assert sum(len(part.model.nodes) for parts in rounds for part in parts) <= 3 * length + 300


def test_a_fault_of_two_branches_keeps_both_outputs():
    whole = model_of([[], [0], [0], [0], [1, 2, 3]])

    def merges(part):
        return {1, 3} <= {node.number for node in part.model.nodes}

    assert narrowed(whole, merges)[0] == [1, 3]


def test_arithmetic_on_shapes_stays_while_the_fault_needs_it_and_is_never_named():
    whole = model_of([[], [0], [1], [1, 2], [3]], shapes={2})

    assert narrowed(whole, fusion(1, 2, 3))[0] == [1, 3]


def test_all_nodes_are_named_only_if_they_fail_as_a_part():
    assert narrowed(chain(2), fusion(0, 1))[0] == [0, 1]
    assert narrowed(chain(50), lambda part: False)[0] == []
