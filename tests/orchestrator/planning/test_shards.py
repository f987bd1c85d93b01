import numpy as np

from opfarm_orchestrator.planning.shards import MAX_CASES, cut
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.graph import Step


def case(number, sequence=None):
    return Case(
        id=f"neg/float32/{number}",
        operator="neg",
        row="neg",
        dtype="float32",
        sequence=sequence,
        inputs={"x": Tensor.of(np.ones(2, np.float32))},
        steps=(Step(operator="neg", inputs=("x",), outputs=("y",)),),
        outputs=("y",),
    )


def ids(shards):
    return [tuple(case.id for case in shard) for shard in shards]


def test_shards_keep_every_case_in_order():
    cases = [case(number) for number in range(2000)]
    shards = cut(cases)

    assert [case for shard in shards for case in shard] == cases
    assert max(map(len, shards)) <= MAX_CASES


def test_skipping_a_case_moves_few_others():
    cases = [case(number) for number in range(4000)]
    before, after = ids(cut(cases)), ids(cut(cases[:5] + cases[6:]))

    assert len(before) > 20
    assert len(set(before) - set(after)) <= 3


def test_a_sequence_is_never_split():
    shards = cut([case(number, "long" if 100 <= number < 400 else None) for number in range(500)])

    assert sum(any(case.sequence for case in shard) for shard in shards) == 1
