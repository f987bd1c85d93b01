from contextlib import closing

from opfarm_orchestrator.triage.side_by_side import verdict
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store
from tests.results.samples import ROUNDED, TOO_WIDE, case, inconclusive, rounded, stored, target


def test_a_verdict_says_why_it_is_inconclusive_and_which_input_was_rounded(tmp_path):
    cases = [case("cos/float32/a"), case("cos/float32/b")]
    with closing(Store(tmp_path)) as store:
        matrix = Matrix.load(store, [stored(store, "r", cases, (target("a"), inconclusive(), rounded()))])
        said = [verdict([entry], matrix.profile) for entry in matrix.entries(0)]

    assert said == [f"inconclusive: By the default allowance, {TOO_WIDE}.", f"pass, rounded-input: {ROUNDED}"]
