"""`explore` meets a fault that needs several conditions at once within 1,000 cases of its operator."""

from dataclasses import replace

import pytest

from tests.acceptance.numerics.draws import draws_until_failure
from tests.acceptance.numerics.faults.conjunctions import CONJUNCTIONS


@pytest.mark.parametrize("conjunction", CONJUNCTIONS, ids=lambda conjunction: conjunction.name)
def test_a_case_fails_that_passes_without_the_fault(conjunction):
    assert draws_until_failure(conjunction, seed=1, limit=1000) is not None


def test_nothing_is_found_where_the_same_path_computes_rightly():
    conjunction = next(each for each in CONJUNCTIONS if each.fault.operator == "averagePool2d")
    mended = replace(conjunction, fault=replace(conjunction.fault, kernel=lambda k, x: k.sound()))
    drawn = draws_until_failure(conjunction, seed=1, limit=1000)
    assert draws_until_failure(mended, seed=1, limit=drawn) is None
