"""How many cases `explore` draws until it meets each fault that needs several conditions at once.

For the table in docs/performance.md: python -m tests.acceptance.numerics.draws [FAULT]...
"""

import sys

from opfarm_results.records.records import Status
from opfarm_suites.exploring.stream import units
from opfarm_suites.operators.resolve import resolve
from opfarm_worker.jobs.references import Prepared
from tests.acceptance.numerics.faults.backend import SOUND, FaultySession
from tests.acceptance.numerics.faults.conjunctions import CONJUNCTIONS
from tests.acceptance.numerics.judging import verdict_on


def draws_until_failure(conjunction, seed, limit):
    """None if no case within the limit fails. A job may start at any unit, so none inherits a cache."""
    session, drawn = FaultySession(conjunction.fault), 0
    for unit in units(seed, [conjunction.glob]):
        session.reset()
        for case in unit:
            drawn += 1
            if drawn > limit:
                return None
            if _may_meet(conjunction, case) and _fails_by_the_fault(session, case):
                return drawn
    raise AssertionError("the stream of cases is endless")


def _may_meet(conjunction, case):
    return conjunction.is_open_to(resolve(case))


def _fails_by_the_fault(session, case):
    prepared = Prepared(case)
    faulty = session.run(prepared.graph, prepared.inputs)
    if faulty is None or verdict_on(case, prepared, faulty).status is not Status.FAIL:
        return False
    sound = SOUND.run(prepared.graph, prepared.inputs).arrays
    return verdict_on(case, prepared, sound).status is Status.PASS


if __name__ == "__main__":
    for each in CONJUNCTIONS:
        if each.name in sys.argv[1:] or not sys.argv[1:]:
            counts = [draws_until_failure(each, seed, 3000) or "none" for seed in range(1, 6)]
            print(each.glob, each.name, *counts, flush=True)
