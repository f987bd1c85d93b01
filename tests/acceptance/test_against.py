"""The gate `--against`, and `LABEL~1`."""

from contextlib import closing

import pytest

from opfarm_results.store import Store
from tests.results.samples import case, inconclusive, stored, target, wrong

COS, ABS, NEG = (case(f"{name}/float32/a") for name in ("cos", "abs", "neg"))
NUMPY, WGPU = target("a", "numpy"), target("b", "wgpu")


@pytest.fixture
def keep(opfarm):
    def keep(id, cases, *columns, **fields):
        with closing(Store(opfarm.path)) as store:
            stored(store, id, cases, *columns, **fields)

    return keep


@pytest.mark.parametrize(
    ("before", "after", "status", "words"),
    [
        (99, 99, 0, "0 worse, 1 known"),
        (99, 0, 0, "1 fixed"),
        ("crash", 99, 0, "1 known"),
        (None, 0, 0, "passed"),
        ("unsupported", "unsupported", 0, "passed"),
        (0, 99, 1, "it was `pass`"),
        (0, "unsupported", 1, "it was `pass`"),
        ("unsupported", 99, 1, "it was `unsupported`"),
        (99, "timeout", 1, "it was `fail`"),
        (wrong(20), wrong(5000), 1, "its max ULP is 5,000"),
        (wrong(20), wrong(20, nans=3), 1, "it fails as non-finite"),
        ("error", 99, 3, "no earlier result to compare with: 1 result"),
        ("error", "error", 3, "missing or in error"),
        (99, "unsupported", 3, "no longer measured"),
        (inconclusive(), inconclusive(), 3, "inconclusive"),
    ],
)
def test_only_what_is_worse_fails_and_only_what_was_measured_passes(
    opfarm, keep, before, after, status, words
):
    keep("old", [COS, ABS], (NUMPY, before, 0))
    keep("new", [COS, ABS], (NUMPY, after, 0))

    assert words in opfarm("wait", "--against", "old", status=status).stdout.partition("Against old: ")[2]


def test_new_cases_and_targets_must_pass_and_old_ones_must_stay(opfarm, keep):
    keep("old", [COS, ABS], (NUMPY, 99, 0))
    runs = {
        "grown": (0, [COS, ABS, NEG], (NUMPY, 99, 0, 0), (WGPU, 0, 0, 0)),
        "new-case-fails": (3, [COS, ABS, NEG], (NUMPY, 99, 0, 99)),
        "new-target-fails": (3, [COS, ABS], (NUMPY, 99, 0), (WGPU, 99, 0)),
        "edited-case-fails": (3, [case(COS.id, seed=101), ABS], (NUMPY, 99, 0)),
        "other-backend": (3, [COS, ABS], (WGPU, 0, 0)),
        "fewer-cases": (3, [COS], (NUMPY, 99)),
    }
    for id, (status, cases, *columns) in runs.items():
        keep(id, cases, *columns)
        opfarm("wait", "--against", "old", status=status)

    keep("old-numerics", [COS], (NUMPY, 99), numerics=1)
    assert "other numerics" in opfarm("wait", "fewer-cases", "--against", "old-numerics", status=3).stdout


def test_a_new_version_is_held_to_the_old_one(opfarm, keep):
    old, new = (target(f"t{v}", f"tfjs@{v}:cpu", library_version=v) for v in ("4.0.0", "4.1.0"))
    keep("old", [COS, ABS], (old, 99, 0), (NUMPY, 0, 0))
    keep("same", [COS, ABS], (new, 99, 0), (NUMPY, 0, 0))
    keep("worse", [COS, ABS], (new, 99, 99), (NUMPY, 0, 0))

    assert "library_version: 4.0.0 -> 4.1.0" in opfarm("wait", "same", "--against", "old").stdout
    assert "1 worse, 1 known" in opfarm("wait", "worse", "--against", "old", status=1).stdout


def test_a_label_counts_back(opfarm, keep):
    for id, ulp in (("mon", 0), ("tue", 99), ("wed", 99)):
        keep(id, [COS], (NUMPY, ulp), label="nightly")

    assert "From mon to tue" in opfarm("diff", "nightly~2", "nightly~1", status=1).stderr
    assert "has only 3 runs" in opfarm("report", "nightly~3", status=2).stderr
    for name in ("nightly", "nightly~1"):
        assert "(tue): passed" in opfarm("wait", "--against", name).stdout
        assert "(mon): FAILED" in opfarm("wait", "tue", "--against", name, status=1).stdout
    assert "no earlier run" in opfarm("wait", "mon", "--against", "nightly").stdout
    assert "Name an earlier one" in opfarm("wait", "--against", "wed", status=2).stderr
    assert "Give one" in opfarm("wait", "--against", "mon", "--expect", "known.toml", status=2).stderr

    keep("odd", [COS], (NUMPY, 0), label="nightly~1")
    assert "Run odd" in opfarm("wait", "nightly~1").stderr


def test_a_nightly_run_fails_once_a_fault_is_planted(opfarm):
    run = "run", "--backend", "planted:afflicts", "--case", "abs/float32/*", "--label", "nightly"

    assert "unknown run" in opfarm(*run, "--against", "nihgtly", status=2).stderr
    assert "no earlier run" in opfarm(*run, "--against", "nightly").stdout
    (opfarm.planted / "afflicted").touch()
    assert "This is worse: it was `pass`." in opfarm(*run, "--against", "nightly", status=1).stdout
    opfarm("resume", "--against", "nightly~1", status=1)
