"""`run`, `wait` and `resume` print at most 70 lines on both streams together, and `--all` prints the rest."""

import shlex
from contextlib import closing

import pytest

from opfarm_results.store import Store
from opfarm_results.wording.folding import height_of
from tests.results.samples import case, stored, target

CASES = [case(f"op{number}/float32/usual") for number in range(120)]


@pytest.fixture(scope="module")
def opfarm(module_homes):
    """Its run `bad` has 40 targets that fail 100 rows and lack some results, and `table` is of ulp-table."""
    home = module_homes("screen")
    with closing(Store(home.path)) as store:
        stored(store, "good", CASES, *((target(f"t{n}"), *[0] * 120) for n in range(40)))
        stored(store, "table", CASES, (target("t0"), *[0] * 120), suites=("ulp-table",))
        stored(store, "bad", CASES, *((target(f"t{n}"), *[99] * 100, *[0] * (n % 20)) for n in range(40)))
    (home.folder / "known.toml").write_text("")
    return home


def height(done):
    return height_of((done.stdout + done.stderr).splitlines(), 100)


@pytest.mark.parametrize("gate", [["--check"], ["--against", "good"], ["--expect", "known.toml"]])
def test_a_gate_and_many_files_fit_too(opfarm, gate):
    files = [word for number in range(8) for word in ("-o", f"{number}.md")]
    done = opfarm("wait", "bad", *gate, *files, status=1)

    assert height(done) <= 70
    assert "4,000 failed, 420 missing" in done.stdout
    assert gate == ["--check"] or f"Against {gate[1]}: FAILED; 4,000 " in done.stdout
    assert "`opfarm resume bad`" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Report: ")
    assert (opfarm.folder / "7.md").exists()


def test_the_command_that_a_folded_verdict_names_shows_all_of_it(opfarm):
    last = opfarm("wait", "bad", "--against", "good", status=1).stdout.splitlines()[-1]
    assert last == "In full: opfarm wait bad --against good --all"

    whole = opfarm(*shlex.split(last)[3:], status=1).stdout
    assert whole.count("This is worse") == 4_000


def test_all_and_the_ulp_table_are_as_whole_as_a_report(opfarm):
    assert opfarm("wait", "good", "--all").stdout == opfarm("report", "good").stdout
    assert opfarm("wait", "table").stdout == opfarm("report", "table").stdout
    assert "op119" in opfarm("report", "table").stdout
    assert "120 passing on every target" in opfarm("wait", "good").stdout
