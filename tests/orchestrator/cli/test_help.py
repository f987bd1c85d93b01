"""Every command explains itself, and a flag is the same thing wherever it stands."""

import re
import subprocess
import sys
from collections import defaultdict

import pytest
from typer.testing import CliRunner

from opfarm_orchestrator.cli import app
from opfarm_orchestrator.cli.help import JOBS
from tests.support.command_line import calls_in, commands, parse

COMMANDS = commands()
OWN_VALUES = {
    ("opfarm shrink", "--output"): "It writes several files, so it takes a folder.",
    **{
        (f"opfarm {name}", "--output"): "One run gives several reports." for name in ("run", "wait", "resume")
    },
    ("opfarm token create", "--role"): "A worker has no token: it joins.",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_help_and_an_example_of_itself_that_parses(name):
    command = COMMANDS[name]
    calls = [call for line in command.epilog.splitlines() for call in calls_in(line)]

    assert command.help
    assert [each.name for each in command.params if not each.help] == []
    assert any(f"{call} ".startswith(f"{name} ") for call in calls)
    for call in calls:
        parse(call)


def test_each_command_stands_under_one_job():
    shown = CliRunner().invoke(app, ["--help"]).output

    assert sorted(name for names in JOBS.values() for name in names) == sorted(COMMANDS["opfarm"].commands)
    assert all(f"\n{job}:\n  {names[0]} " in shown for job, names in JOBS.items())


@pytest.mark.parametrize("name", [name for name, each in COMMANDS.items() if hasattr(each, "commands")])
def test_no_summary_is_cut_off_in_a_narrow_terminal(name):
    shown = CliRunner().invoke(app, [*name.split()[1:], "--help"], terminal_width=50).output

    for child in COMMANDS[name].commands.values():
        summary = child.help.partition(".")[0]
        assert "".join(summary.split()) in "".join(shown.split())


def test_a_flag_has_one_spelling_one_meaning_and_one_kind_of_value():
    meanings, values = defaultdict(set), defaultdict(set)
    for name, command in COMMANDS.items():
        for option in (each for each in command.params if each.param_type_name == "option"):
            flag, *others = option.opts
            assert re.fullmatch(r"--[a-z0-9]+(-[a-z0-9]+)*", flag)
            assert not [other for other in others if other.startswith("--")]
            assert option.multiple == ("Repeatable." in option.help), flag
            meanings[flag].add((*others, option.help.partition(". ")[0].rstrip(".")))
            if (name, flag) not in OWN_VALUES:
                values[flag].add((option.is_flag, option.metavar, option.multiple))

    assert {flag: each for flag, each in meanings.items() if len(each) > 1} == {}
    assert {flag: each for flag, each in values.items() if len(each) > 1} == {}


def test_the_command_starts_without_the_slow_libraries():
    code = "import sys, opfarm_orchestrator.cli; print({'numpy', 'pydantic', 'httpx'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_no_python_type(name):
    shown = CliRunner().invoke(app, [*name.split()[1:], "--help"]).output

    assert "Usage:" in shown
    assert re.findall(r"<(?:list|str|int|float|path)\b.*", shown, re.IGNORECASE) == []
