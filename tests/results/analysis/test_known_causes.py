"""What a known cause may hide, and what it may not."""

from contextlib import closing

import pytest

from opfarm_results.analysis.causes import stored_showings
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.analysis.expectations_writer import write_expectations
from opfarm_results.analysis.known_causes import blind_spots, known_in_file, sift
from opfarm_results.analysis.signatures import PRIMED, covers
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.reduction import Reduction, Signature
from opfarm_results.store import Store
from opfarm_suites.cases.packing import pack
from opfarm_suites.errors import BadInput
from tests.results.samples import case, inconclusive, stored, target

NUMPY, WGPU = target("a", "numpy"), target("b", "wgpu")
CASES = [case(f"abs/float32/explore-{number}") for number in range(2)]


def signature(**changes):
    plain = {"operators": ("abs",), "dtypes": ("float32",), "status": "fail", "finding": "inaccurate"}
    return Signature(**plain | changes)


def crash(gist, **changes):
    return signature(status="crash", finding=None, gist=gist, **changes)


@pytest.mark.parametrize(
    ("known", "seen", "hidden"),
    [
        (signature(), signature(needs=("NaN",), finding="non-finite"), True),
        (signature(), signature(slight=True), True),
        (crash("raised E: no", needs=("bias",)), crash("raised E: no", dtypes=("int8",)), True),
        (signature(slight=True), signature(), False),
        (signature(finding="non-finite"), signature(), False),
        (signature(needs=("bias", "strides")), signature(needs=("bias", "padding")), False),
        (signature(), signature(dtypes=("float16",)), False),
        (signature(), signature(operators=("abs", "neg")), False),
        (signature(), signature(needs=(PRIMED,)), False),
        (signature(), signature(finding="wrong-shape"), False),
        (crash("raised E: no"), crash("raised E: other"), False),
        (crash("raised E: no", operators=("pad", "sin")), crash("raised E: no", operators=("pad",)), True),
        (crash("raised E: no", operators=("pad", "sin")), crash("raised E: no", operators=("cos",)), False),
        (crash("died of SIGSEGV", needs=("bias",)), crash("died of SIGSEGV"), False),
    ],
)
def test_a_cause_hides_only_what_it_would_give(known, seen, hidden):
    assert covers(known, seen) is hidden


@pytest.fixture
def explored(tmp_path):
    with closing(Store(tmp_path)) as store:

        def explored(id, *columns, shrunk=None, cases=CASES, **fields):
            stored(store, id, cases, *columns, exploration=Exploration(seed=1))
            for on, found in (shrunk or {}).items():
                plain = {
                    "case": 0,
                    "explains": (0,),
                    "unit": pack(cases[:1]),
                    "observed": "",
                    "nature": "steady",
                }
                store.keep_reduction(id, Reduction(target=on, signature=found, **plain | fields))
            return Matrix.load(store, [store.run(id)])

        yield explored


def test_a_written_cause_holds_on_its_own_target_and_only_for_what_was_shrunk(explored):
    known = signature(needs=("bias",))
    old = explored("old", (NUMPY, 99, 0), (WGPU, 0, "unsupported"), shrunk={"a": known})
    expectations = parse_expectations("known.toml", write_expectations(old, None, stored_showings(old)))

    def sifted(matrix):
        failing = matrix.grid["max_ulp"] > 10
        found = sift(matrix, stored_showings(matrix), known_in_file(expectations, matrix), failing)
        return found.news.any(axis=1).tolist(), found.doubtful.any(axis=1).tolist()

    both = (NUMPY, 99, 0), (WGPU, 99, 0)
    assert sifted(explored("again", *both, shrunk={"a": known, "b": known})) == (
        [False, True],
        [False, False],
    )
    assert sifted(explored("untraced", *both)) == ([False, True], [True, False])
    hurried = explored("hurried", *both, shrunk={"a": signature(operators=("abs", "neg"))}, finished=False)
    assert sifted(hurried) == ([False, True], [True, False])

    mended = explored("mended", (NUMPY, 0, 0), (WGPU, 0, 0))
    assert parse_expectations("", write_expectations(mended, expectations)).causes == expectations.causes


def test_a_cause_that_could_match_nothing_is_refused():
    with pytest.raises(BadInput, match="has a finding"):
        parse_expectations("known.toml", '[[cause]]\nreason = "r"\noperators = "abs"\ntypes = "float32"')


def test_a_target_that_judges_far_less_is_a_blind_spot(explored):
    cases = [case(f"abs/float32/explore-{number}") for number in range(100)]
    old = explored("old", (NUMPY, *[0] * 80, *["unsupported"] * 18, *[inconclusive()] * 2), cases=cases)
    refusing = explored("refusing", (NUMPY, *[0] * 30, *["unsupported"] * 70), cases=cases)
    vague = explored("vague", (NUMPY, *[0] * 80, *[inconclusive()] * 20), cases=cases)

    assert not list(blind_spots(old, old))
    assert list(blind_spots(refusing, old)) == ["numpy: 30% of the cases were judged, and before 80% were"]
    assert list(blind_spots(vague, None)) == ["numpy: 20% of the cases that it ran are inconclusive"]
