import pytest
from typer.testing import CliRunner

from opfarm_orchestrator.cli import app
from tests.suites.models.test_folders import NEGATION, X, written


@pytest.mark.parametrize("command", ["check", "show"])
def test_folders_that_are_broken_alike_are_one_line(tmp_path, command):
    written(tmp_path / "tree" / "right", NEGATION, [X], [-X])
    for name in ("one", "another one", "third"):
        written(tmp_path / "tree" / name, NEGATION, [], [])

    said = CliRunner().invoke(app, ["suite", command, str(tmp_path / "tree")]).output

    (line,) = (line for line in said.splitlines() if line.startswith("skipped"))
    assert line.startswith("skipped 3, such as tree/another one: ")
