"""The exit statuses of `--check`, `--expect` and `diff`, where something was not measured or not judged."""

import tomllib
from contextlib import closing
from datetime import UTC, datetime

import pytest

from opfarm_results.store import Store
from tests.results.samples import TOO_WIDE, case, inconclusive, stored, target, wrong

CASES = [case("cos/float32/a"), case("abs/float32/a")]
MAC, LINUX = (target(os, "numpy", worker=f"{os}-box", os=os) for os in ("macos", "linux"))


@pytest.fixture
def keep(opfarm):
    def keep(id, *columns, **fields):
        with closing(Store(opfarm.path)) as store:
            stored(store, id, CASES, *columns, **fields)

    return keep


def test_an_inconclusive_result_is_green_only_where_a_person_accepts_it(opfarm, keep):
    keep("failing", (LINUX, 99, 0))
    keep("doubtful", (LINUX, inconclusive(), 0))

    opfarm("wait")
    assert "1 inconclusive result" in opfarm("report", "--check", status=3).stderr
    opfarm("wait", "--check", status=3)
    assert "0 fixed" in opfarm("diff", "failing", "doubtful", status=3).stdout
    assert "Inconclusive: 1 result" in opfarm("expect", "-o", "known.toml").stderr
    verdict = opfarm("wait", "--expect", "known.toml", status=3).stdout.partition("Against known.toml: ")[2]
    assert verdict.startswith("INCOMPLETE")
    assert TOO_WIDE in verdict

    with (opfarm.folder / "known.toml").open("a") as file:
        file.write('[[expect]]\ncases = "cos/*"\nstatus = ["inconclusive"]\nreason = "It is chaotic"\n')
    opfarm("wait", "--expect", "known.toml")
    opfarm("wait", "failing", "--expect", "known.toml", status=1)


def test_no_gate_is_green_without_a_worker_and_its_requirement_stays(opfarm, keep):
    keep("before", (LINUX, 0, 0), (MAC, 99, 0))
    opfarm("expect", "-o", "known.toml")
    known = (opfarm.folder / "known.toml").read_text()
    keep("after", (LINUX, 0, 0), absent=("macos-box",), offline=(MAC,))
    (opfarm.folder / "empty.toml").touch()

    opfarm("report", "--check", status=3)
    assert "absent: macos-box" in opfarm("wait", "--expect", "empty.toml", status=3).stdout
    assert "os=macos" in opfarm("wait", "--expect", "known.toml", status=3).stdout
    assert "macos-box" in opfarm("explain").stdout
    assert "complete, 1 worker absent" in opfarm("runs").stdout
    assert "Absent from after" in opfarm("diff", "before", "after", status=3).stdout
    assert "Still required" in opfarm("expect", "-o", "known.toml").stderr
    assert (opfarm.folder / "known.toml").read_text() == known
    assert {"spec": "numpy", "os": "macos"} in tomllib.loads(known)["require"]

    keep("drained", (LINUX, 0, 0))
    assert "delete its line from `require`" in opfarm("wait", "--expect", "known.toml", status=1).stdout


def test_no_gate_is_green_once_a_failing_target_supports_nothing(opfarm, keep):
    keep("before", (LINUX, 99, 99))
    keep("after", (LINUX, "unsupported", "unsupported"))
    opfarm("expect", "-o", "known.toml")

    assert "no longer measured: 2 cases" in opfarm("diff", "before", "after", status=3).stdout
    assert "nothing to judge" in opfarm("wait", "--expect", "known.toml", status=3).stdout


def test_an_import_is_judged_unnamed_only_in_a_home_that_launched_nothing(opfarm, keep, homes):
    keep("ours", (LINUX, 99, 0))
    other, bundle = homes("other"), opfarm.folder / "theirs.zip"
    with closing(Store(other.path)) as store:
        stored(store, "theirs", CASES, (MAC, 0, 0), created=datetime.now(UTC))
    other("report", "-o", bundle)
    opfarm("import", bundle)

    assert opfarm.report()["run"]["id"] == "theirs"
    opfarm("report", "--check", status=1)
    assert "cos/" in opfarm("expect").stdout
    opfarm("prune", "ours")
    opfarm("report", "--check")


def test_a_target_that_has_gone_is_a_gap_unless_it_is_left_out_by_choice(opfarm, keep):
    keep("before", (LINUX, 0, 0), (MAC, 0, 0))
    keep("after", (LINUX, 0, 0))

    assert "Only in before" in opfarm("diff", "before", "after", status=3).stdout
    opfarm("diff", "before", "after", "--on", "os=linux")


def test_a_run_is_not_compared_with_itself_however_it_is_named(opfarm, keep):
    keep("monday", (LINUX, 0, 0), label="nightly")
    keep("tuesday", (LINUX, 99, 0), label="nightly")

    for old in ("nightly", "tuesday", "tue"):
        assert "both are the run tuesday" in opfarm("diff", old, "nightly", status=2).stderr
    opfarm("diff", "monday", "nightly", status=1)


def test_a_known_error_that_becomes_nan_is_news_and_a_regression(opfarm, keep):
    keep("before", (LINUX, wrong(12), 0))
    opfarm("expect", "-o", "known.toml")
    opfarm("wait", "--expect", "known.toml")
    keep("after", (LINUX, wrong(nans=100), 0))

    for command in (("wait", "--expect", "known.toml"), ("diff", "before", "after")):
        assert "it fails as non-finite, and was known as inaccurate" in opfarm(*command, status=1).stdout


def test_a_real_kernel_is_held_to_the_kind_and_size_of_its_known_error(opfarm):
    def run(factor, *arguments, status=0):
        body = f"(f32.mul (f32.abs (local.get 0)) (f32.const {factor}))"
        (opfarm.folder / "abs.wat").write_text(
            f'(module (func (export "op") (param f32) (result f32) {body}))'
        )
        where = "--backend", "wasmtime:scalar", "--kernel", "abs=abs.wat", "--case", "abs/float32/ordinary"
        return opfarm("run", *where, "--no-confirm", "--label", factor, *arguments, status=status).stdout

    run("1.000001")
    opfarm("expect", "-o", "known.toml")

    for factor, status in {"1.0000012": 0, "1.01": 1, "nan": 1}.items():
        said = run(factor, "--expect", "known.toml", status=status)
        assert ("not the known failure" in said) == bool(status)
        opfarm("diff", "1.000001", factor, status=status)
