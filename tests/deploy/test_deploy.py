"""Each file under deploy/, held to whatever can check it without its platform."""

import configparser
import json
import os
import plistlib
import re
import shlex
import signal
import subprocess
import tomllib

import pytest
import typer.main
import yaml

from opfarm_orchestrator.cli import app
from tests.support import conda_forge
from tests.support.homes import OPFARM, eventually
from tests.support.needs import ROOT, program

DEPLOY = ROOT / "deploy"
COMPOSE = DEPLOY / "docker" / "compose.yaml"
UNITS = sorted(DEPLOY.glob("systemd/*.service"))


def assert_opfarm_takes(words):
    command = typer.main.get_command(app)
    words = list(words)
    while words and getattr(command, "commands", None) and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    known = {flag for parameter in command.params for flag in parameter.opts}
    assert {word for word in words if word.startswith("-")} <= known, command.name


def stand_in(path, script):
    path.parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("path", UNITS, ids=lambda path: path.stem)
def test_a_systemd_unit_verifies_and_rests_after_status_2(path, tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(path)
    service = unit["Service"]
    executable, *words = shlex.split(service["ExecStart"])
    assert_opfarm_takes(words)
    assert (service["Restart"], service["RestartPreventExitStatus"]) == ("on-failure", "2")
    assert service["KillMode"] == "mixed"

    (copy := tmp_path / path.name).write_text(path.read_text().replace(executable, f'"{OPFARM}"'))
    analyze = program("systemd-analyze", package="systemd")
    done = subprocess.run([analyze, "verify", copy], capture_output=True, text=True)
    # It only warns of a key that it does not know.
    assert (done.returncode, path.name in done.stderr) == (0, False), done.stderr


@pytest.fixture
def agent(tmp_path):
    """Starts the plist's program as launchd would, with this script in place of opfarm."""
    plist = plistlib.loads((DEPLOY / "launchd" / "opfarm.worker.plist").read_bytes())
    assert plist["LimitLoadToSessionType"] == "Aqua"
    assert plist["KeepAlive"] == {"SuccessfulExit": False}
    (tmp_path / "Library/Logs").mkdir(parents=True)

    def start(script):
        stand_in(tmp_path / "Library/Application Support/opfarm/venv/bin/opfarm", script)
        environment = {"HOME": str(tmp_path), "PATH": os.defpath}
        return subprocess.Popen(plist["ProgramArguments"], env=environment, cwd=tmp_path)

    return start


@pytest.mark.parametrize(("status", "seen"), [(0, 0), (2, 0), (1, 1)])
def test_the_launchd_agent_is_restarted_after_a_death_but_not_after_status_2(agent, tmp_path, status, seen):
    assert agent(f'echo "$@" >&2; exit {status}').wait(60) == seen
    assert (tmp_path / "Library/Logs/opfarm-worker.log").read_text() == "work\n"


def test_the_launchd_agent_lets_the_worker_stop_in_order(agent, tmp_path):
    script = "trap 'sleep 0.2; touch stopped; exit' TERM; sleep 0.2; touch up\n"
    script += "for _ in $(seq 600); do sleep 0.1; done"
    with agent(script) as process:
        eventually((tmp_path / "up").exists, "the worker")
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert (tmp_path / "stopped").exists()


def test_the_windows_script_parses_runs_the_worker_and_rests_after_status_2(tmp_path):
    script, home = DEPLOY / "windows" / "opfarm-worker.ps1", tmp_path / "a home"
    stand_in(home / "venv/Scripts/opfarm.exe", 'echo "$@" "$OPFARM_HOME" >> "$OPFARM_HOME/calls"; exit 2')

    done = subprocess.run(
        [conda_forge.program("pwsh"), "-NoProfile", "-File", script, "-Work", "-OpfarmHome", home],
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert done.returncode == 2, done.stderr
    assert (home / "calls").read_text() == f"work {home}\n"


def test_the_windows_script_finds_the_home_of_python_from_the_microsoft_store(tmp_path):
    home = tmp_path / "Packages/PythonSoftwareFoundation.Python.3.13_qbz5n2kfra8p0/LocalCache/Local/opfarm"
    stand_in(home / "venv/Scripts/opfarm.exe", 'echo "$@" > "$OPFARM_HOME/calls"; exit 2')
    env = {name: value for name, value in os.environ.items() if name != "OPFARM_HOME"}
    command = [
        conda_forge.program("pwsh"),
        "-NoProfile",
        "-File",
        DEPLOY / "windows" / "opfarm-worker.ps1",
        "-Work",
    ]

    done = subprocess.run(
        command, env=env | {"LOCALAPPDATA": str(tmp_path)}, capture_output=True, timeout=120
    )

    assert done.returncode == 2, done.stderr
    assert (home / "calls").read_text() == "work\n"


def test_the_windows_script_is_ascii_since_powershell_5_reads_it_in_the_local_code_page():
    assert (DEPLOY / "windows" / "opfarm-worker.ps1").read_bytes().isascii()


def test_the_compose_services_run_real_commands_and_pass_the_gpu_through():
    services = yaml.safe_load(COMPOSE.read_text())["services"]

    for service in services.values():
        assert_opfarm_takes(service["command"])
        assert (COMPOSE.parent / service["build"]["context"] / service["build"]["dockerfile"]).is_file()
    [nvidia] = services["worker-nvidia"]["deploy"]["resources"]["reservations"]["devices"]
    assert {"gpu", "graphics"} <= set(nvidia["capabilities"])
    assert services["worker-dri"]["devices"] == ["/dev/dri:/dev/dri"]


def test_compose_accepts_its_file():
    command = [
        conda_forge.program("docker-compose"),
        "--file",
        COMPOSE,
        "--profile",
        "*",
        "config",
        "--format",
        "json",
    ]
    done = subprocess.run(command, env=os.environ | {"OPFARM_HOST": "farm.example"}, capture_output=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["services"]["coordinator"]["command"][-1] == "farm.example"


def test_the_image_is_built_from_all_that_the_wheel_needs_and_runs_a_real_command():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = (
        "pyproject.toml",
        project["project"]["readme"],
        wheel["hooks"]["custom"]["path"],
        *wheel["packages"],
    )
    rules = (DEPLOY / "docker" / "Dockerfile.dockerignore").read_text().split()
    assert {f"!{path.partition('/')[0]}" for path in needed} <= set(rules)

    lines = dict(re.findall(r"^(ENTRYPOINT|CMD) (.*)", (DEPLOY / "docker" / "Dockerfile").read_text(), re.M))
    assert json.loads(lines["ENTRYPOINT"]) == list(project["project"]["scripts"])
    assert_opfarm_takes(json.loads(lines["CMD"]))
