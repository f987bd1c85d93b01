"""The Tab key, through the variables that typer's script for bash sets."""

import pytest
from typer.testing import CliRunner

from opfarm_orchestrator.cli import app


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("opfarm tol", ["tolerances"]),
        ("opfarm invite r", ["revoke"]),
        ("opfarm run --su", ["--suite"]),
        ("opfarm run --suite ", ["ulp-table", "quick", "standard", "exhaustive", "explore"]),
        ("opfarm run --suite ex", ["exhaustive", "explore", "examples.toml"]),
        ("opfarm run --suite bu", []),  # The shell then offers files.
        ("opfarm suite show st", ["standard"]),
        ("opfarm run --check --backend w", ["wasmtime", "webgpu", "webnn", "wgpu"]),
        ("opfarm report nightly --profile w", ["webnn", "wgsl"]),
        ("opfarm report --format c", ["csv", "csv-matrix"]),
        ("opfarm try softp", ["softplus"]),
        ("opfarm try cos 1 --dtype fl", ["float32", "float16", "float8_e4m3fn", "float8_e5m2"]),
    ],
)
def test_tab_offers_what_may_follow(line, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples.toml", "bug.toml"):
        (tmp_path / name).touch()
    words = line.split(" ")
    asked = {
        "_OPFARM_COMPLETE": "complete_bash",
        "COMP_WORDS": "\n".join(words),
        "COMP_CWORD": str(len(words) - 1),
    }

    assert CliRunner().invoke(app, prog_name="opfarm", env=asked).stdout.split() == offered
