import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opfarm_results.analysis.expectations_gate import gate
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.analysis.expectations_writer import dropped, write_expectations
from opfarm_results.judging.profile import parse_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.measurement import Deviation, Tally
from opfarm_suites.errors import BadInput
from tests.results.samples import case, element, inconclusive, measured, stored, target, wrong

IDS = [
    "cos/float32/huge-1",
    "cos/float32/huge-2",
    "cos/float32/small",
    'sin/float32/a[0] "*"\n',
    "sin/float32/a0",
]
CASES = [case(id) for id in IDS]
OLD, NEW = (target(f"t{v}", "wgpu", worker=f"mac {v}", os_version=v) for v in ("13.3", "14.7"))
KERNEL = target("k", "wgpu", worker="mac 13.3", os_version="13.3", kernel="cos=my.wgsl")


def matrix(store, *columns, **fields):
    return Matrix.load(store, [stored(store, f"r{len(store.runs())}", CASES, *columns, **fields)])


def written(of, old=None):
    return parse_expectations("known.toml", write_expectations(of, old))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(st.sampled_from([1, 99, "crash", "unsupported"]), min_size=15, max_size=15))
def test_a_run_meets_its_own_expectations_which_excuse_nothing_else(store, results):
    targets = (OLD, NEW, KERNEL)
    own = matrix(store, *((t, *results[5 * n : 5 * n + 5]) for n, t in enumerate(targets)))
    expectations = written(own)

    found = gate(own, expectations)
    kernel_ran = set(results[10:]) != {"unsupported"}
    assert (found.passed, found.failed, found.stale, found.unused) == (kernel_ran, False, (), ())
    all_fail = gate(matrix(store, *((t, *[99] * 5) for t in targets)), expectations)
    assert all_fail.news.ravel().tolist() == [result != 99 for result in results]


def test_the_file_is_compact(store):
    text = write_expectations(matrix(store, (OLD, 99, 99, 1, 1, 1), (NEW, 99, 99, 1, 1, 1)))

    [entry] = tomllib.loads(text)["expect"]
    assert entry["cases"] == ["cos/float32/huge-*"]
    assert entry["on"] == [{"spec": "wgpu", "os_version": "13.3"}, {"spec": "wgpu", "os_version": "14.7"}]


def test_a_fix_makes_an_entry_stale_and_a_vanished_target_does_not_pass(store):
    expectations = written(matrix(store, (OLD, 99, 99, 1, 1, 1), (NEW, *[1] * 5)))

    fixed = gate(matrix(store, (OLD, 99, 1, 1, 1, 1), (NEW, *[1] * 5)), expectations)
    assert fixed.passed
    assert fixed.stale == ("expect 1: cos/float32/huge-* is no longer `fail` in 1 of 2 results",)

    away = gate(matrix(store, (OLD, 99, 99, 1, 1, 1), (NEW, *[None] * 5)), expectations)
    assert not away.passed
    assert [str(choice) for choice in away.unmeasured] == ["spec=wgpu, os_version=14.7"]


def test_rewriting_keeps_the_reasons_that_people_gave(store):
    old = parse_expectations("known.toml", '[[expect]]\ncases = "cos/*"\nreason = "driver bug 7"')

    entries = written(matrix(store, (OLD, 99, 1, 1, 1, 99)), old).entries

    assert [(entry.cases, entry.reason) for entry in entries] == [
        (("cos/float32/huge-1",), "driver bug 7"),
        (("sin/float32/a0",), "inaccurate"),
    ]


def test_rewriting_from_a_narrower_run_names_what_it_drops(store):
    text = "".join(f'[[expect]]\ncases = "{name}/*"\nreason = "bug 7"\n' for name in ("cos", "tan"))

    assert dropped(matrix(store, (OLD, *[1] * 5)), parse_expectations("k.toml", text)) == ["tan/* (bug 7)"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[expect]]\ncases = "*"', "known.toml: expect 1: reason: is missing"),
        ('[[expect]]\ncase = "*"\nreason = "r"', "Did you mean 'cases'"),
        ('[[expect]]\ncases = "*"\nreason = "r"\nstatus = "failed"', "Did you mean 'fail'"),
        ("require = { os_version = 13.30 }", "os_version: must be text in quotes"),
        ('[[expect]]\ncases = "*"\nreason = "r"\nfindings = "nonfinit"', "Did you mean 'non-finite'"),
        ('[[expect]]\ncases = "*"\nreason = "r"\nmax_ulp = -1', "max_ulp: must be a finite number"),
        ('[[expect]]\ncases = "*"\nreason = "r"\nmax_wrong_percent = 101', "or equal to 100, not 101"),
        (
            '[[expect]]\ncases = "*"\nreason = "r"\nmax_ulp = 9\nstatus = "crash"',
            "describe the status `fail`",
        ),
        ('[[expect]]\ncases = "*"\nreason = "r"\nmax_ulp = 9\nfindings = "non-finite"', "bounds the finding"),
        ("format = 2", "Upgrade opfarm"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(text, words):
    with pytest.raises(BadInput, match=words):
        parse_expectations("known.toml", text)


@pytest.mark.parametrize(
    ("then", "now"), [(["3.9.0"], ["3.10.0"]), (["local-aa", "4.22.0"], ["local-bb", "4.22.0"])]
)
def test_the_file_gates_the_next_version_or_build_of_a_library(store, then, now):
    def tfjs(versions, *results):
        first, *rest = (target(v, f"tfjs@{v}:wasm", library_version=v) for v in versions)
        return matrix(store, (first, *results), *((other, *[1] * 5) for other in rest))

    found = gate(tfjs(now, 99, 1, 99, 1, 1), written(tfjs(then, 99, 1, 1, 1, 1)))

    assert (found.gone, found.expected, found.news.sum()) == ((), 1, 1)


MAC, LINUX = (target(os, "numpy", worker=f"{os} box", os=os) for os in ("macos", "linux"))
ACCEPTS = '[[expect]]\ncases = "cos/*/huge-1"\nreason = "It is chaotic"\nstatus = ["inconclusive"]'


def test_only_a_persons_own_entry_accepts_an_inconclusive_result_and_rewriting_keeps_it(store):
    doubtful = matrix(store, (OLD, inconclusive(), 1, 1, 1, 1))
    own = parse_expectations("known.toml", ACCEPTS)

    found = gate(doubtful, written(doubtful))
    assert (found.passed, found.failed) == (False, False)
    assert gate(doubtful, own).passed
    assert gate(doubtful, written(doubtful, own)).passed
    assert gate(matrix(store, (OLD, 99, 1, 1, 1, 1)), own).failed


@pytest.mark.parametrize("unjudged", [inconclusive(), None, "error"])
def test_a_known_failure_that_was_not_judged_is_neither_fixed_nor_forgotten(store, unjudged):
    old = written(matrix(store, (OLD, 99, 1, 1, 1, 1)))
    later = matrix(store, (OLD, unjudged, 1, 1, 1, 1))

    found = gate(later, old)

    assert (found.passed, found.failed, found.stale) == (False, False, ())
    assert written(later, old) == old


def test_an_absent_worker_keeps_the_gate_from_passing(store):
    found = gate(matrix(store, (LINUX, *[1] * 5), absent=("mac",)), parse_expectations("known.toml", ""))

    assert (found.passed, found.failed) == (False, False)


@pytest.mark.parametrize("mac", [(), ((MAC, *[None] * 5),)], ids=["left out", "vanished"])
def test_rewriting_without_a_target_loses_nothing_of_it(store, mac):
    old = written(matrix(store, (LINUX, 1, 1, 99, 1, 1), (MAC, 99, 1, 1, 1, 1)))
    without = matrix(store, (LINUX, 1, 1, 99, 1, 1), *mac)

    assert written(without, old) == old
    assert dropped(without, old) == []


def test_what_a_person_required_is_kept_as_it_was(store):
    old = parse_expectations("known.toml", 'require = [{ OS = ["mac*", "ios"], gpu = "(none)" }, {}]')

    required = written(matrix(store, (LINUX, *[1] * 5)), old).required

    assert [str(choice) for choice in required] == [
        "os=mac* or os=ios, gpu=(none)",
        "any target",
        "spec=numpy, os=linux",
    ]


def test_rewriting_keeps_a_reason_and_a_limit_only_for_the_failure_that_they_describe(store):
    old = parse_expectations("known.toml", '[[expect]]\ncases = "cos/*"\nreason = "harmless"\nmax_ulp = 20')

    entries = written(matrix(store, (OLD, wrong(12), wrong(nans=100), 1, 1, 1)), old).entries

    assert [(entry.reason, entry.bounds.max_ulp) for entry in entries] == [
        ("harmless", 20),
        ("non-finite", None),
    ]


@pytest.mark.parametrize(
    ("mac", "fields", "failed"),
    [
        ((), {"absent": (MAC.worker,), "offline": (MAC,)}, False),
        (((MAC, *[None] * 5),), {}, False),
        ((), {}, True),
        ((), {"absent": (OLD.worker,), "offline": (OLD,)}, True),
    ],
    ids=["absent", "vanished", "drained", "drained while another is absent"],
)
def test_a_required_target_is_news_only_if_the_run_does_not_know_of_it(store, mac, fields, failed):
    known = written(matrix(store, (LINUX, *[1] * 5), (MAC, *[1] * 5)))

    found = gate(matrix(store, (LINUX, *[1] * 5), *mac, **fields), known)

    assert (found.passed, found.failed) == (False, failed)


def test_a_target_that_supports_nothing_meets_no_requirement_and_is_not_made_one(store):
    known = written(matrix(store, (LINUX, *[1] * 5), (MAC, *[99] * 5)))
    later = matrix(store, (LINUX, *[1] * 5), (MAC, *["unsupported"] * 5))

    found = gate(later, written(later, known))

    assert (found.passed, found.failed) == (False, False)
    assert [str(choice) for choice in found.unmeasured] == ["spec=numpy, os=macos"]
    assert gate(later, written(later)).passed


def test_a_file_that_was_written_during_an_upgrade_holds_after_it(store):
    def farm(*versions):
        twins = (target(w, "numpy", worker=w, opfarm_version=v) for w, v in zip("ab", versions, strict=True))
        return matrix(store, *((each, 99 if each.worker == "a" else 1, 1, 1, 1, 1) for each in twins))

    found = gate(farm("0.3.0", "0.3.0"), written(farm("0.2.0", "0.2.1")))

    assert (found.passed, found.stale) == (True, ())


def test_any_reason_reads_back_the_same_and_cannot_steer_a_terminal(store):
    reason = r'"quoted \" \\ \n \u001b[2J \u009b \u202e \u007f é"'
    old = parse_expectations("known.toml", f'[[expect]]\ncases = "cos/*"\nreason = {reason}')

    text = write_expectations(matrix(store, (OLD, 99, 1, 1, 1, 1)), old)

    assert text.replace("\n", "").isprintable()
    assert parse_expectations("known.toml", text).entries[0].reason == old.entries[0].reason


def test_the_reason_is_the_finding_that_fails_and_not_one_that_the_profile_tolerates(store):
    tally = Tally(count=1, worst=element())
    result = measured(0, deviations={Deviation.FLUSHED: tally, Deviation.SIGNED_ZERO: tally})
    run = stored(store, "r", CASES[:1], (OLD, result))
    strict = parse_profile("strict.toml", 'signed_zero = "fail"')

    (entry,) = written(Matrix.load(store, [run], profile=strict)).entries

    assert entry.reason == "signed-zero"
