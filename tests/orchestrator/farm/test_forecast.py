import pytest

from opfarm_orchestrator.farm.forecast import BLOCK, sample_of, timings_of, wall_seconds, work_of
from opfarm_suites.cases.suite import select
from opfarm_suites.generators.catalog import built_in
from tests.results.samples import batch, run, target


@pytest.fixture(scope="module")
def sample():
    return sample_of(select(built_in("exhaustive").cases, ["exp/*", "log/*/3f"]))


def test_the_sample_is_spread_over_the_inputs_and_stands_for_them_all(sample):
    blocks = [block for job in sample.jobs for block in job]

    assert {block.first_bits >> 29 for block in blocks if block.operator == "exp"} == set(range(8))
    assert {block.first_bits >> 24 for block in blocks if block.operator == "log"} == {0x3F}
    assert sum(weight * BLOCK for weight in sample.weights) == 2**32 + 2**24


def test_warming_up_does_not_count_and_the_mean_stands_in_for_what_was_not_timed(sample):
    assert work_of(sample, {0: 100.0}) is None
    assert work_of(sample, {0: 100.0, 1: 0.5}) == 0.5 * (2**32 + 2**24) / BLOCK


def test_a_kernel_is_not_expected_to_work_on_the_pieces_of_another_operator(sample):
    blocks = [block for job in sample.jobs for block in job]
    scope = [position for position, block in enumerate(blocks) if block.operator == "log"]

    assert work_of(sample, {1: 0.5}, scope) == 0.5 * 2**24 / BLOCK


def test_a_crash_or_a_hang_is_no_timing():
    results = {0: 0, 1: "crash", 2: "timeout", 3: "error", 4: "unsupported"}

    assert timings_of([batch(results)]) == {"a": {0: 0.25, 4: 0}}


def test_the_busiest_worker_sets_the_time_and_a_pool_shares_its_work():
    first, second, pool = target("a", worker="one"), target("b", worker="two"), target("p", worker="pool")
    slots = {"id-one": 1, "id-two": 3}

    assert wall_seconds(run("r", first, second), {"a": 10, "b": 60}, slots) == 20
    assert wall_seconds(run("r", pool, first, pools={"p": (first, second)}), {"p": 80, "a": 5}, slots) == 25
