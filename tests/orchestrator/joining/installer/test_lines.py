"""The pasted lines, in real shells, against a real coordinator."""

import ast
import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import platformdirs
import pytest

from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.home import only_one
from opfarm_orchestrator.joining.installer import bootstrap
from opfarm_orchestrator.joining.installer.lines import paste_lines
from opfarm_suites.errors import BadInput
from tests.support import conda_forge
from tests.support.farms import Farm, free_port


@pytest.fixture(scope="module")
def farm(module_homes):
    return Farm(module_homes)


@pytest.fixture
def machine(homes):
    """pip may not use the network here."""
    home = homes("new machine")
    path = os.pathsep.join((str(Path(sys.executable).parent), os.defpath))
    home.env |= {"PATH": path, "PIP_NO_INDEX": "1", "PIP_COMPILE": "false"}
    return home


def paste(machine, line, status, shell=("sh", "-c")):
    done = subprocess.run(
        [*shell, line], env=machine.env, cwd=machine.folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def altered(invite, **changes):
    return dataclasses.replace(Code.decode(invite, "invite"), **changes).encode()


def test_the_line_installs_and_joins_and_a_later_one_upgrades_the_same_worker(farm, machine):
    # The environment is there already, and sees pip and opfarm's dependencies in the tests' own.
    venv.create(folder := machine.path / "venv", symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    sh, powershell, invite = farm.opfarm("invite").stdout.splitlines()
    assert (sh, powershell) == dataclasses.astuple(paste_lines(invite))

    said = paste(machine, f"{sh} --name 'lab 1' --backend wasmtime:simd --no-work", 0)

    assert f"run it as: '{folder / 'bin' / 'opfarm'}'" in said
    worker = farm.worker("lab 1")
    assert [target["spec"] for target in worker["targets"]] == ["wasmtime:simd"]
    assert "spent" in paste(machine, sh, 1)

    (module := packages / "opfarm_worker/service/naps.py").write_text("# another build with the same number")
    later = paste_lines(farm.invite()).sh
    with only_one(machine.path, "work"):
        assert "a worker is running" in paste(machine, later, 2)
    paste(machine, f"{later} --no-work", 0)

    assert "class NapWatch" in module.read_text()
    assert json.loads((machine.path / "worker.json").read_text())["id"] == worker["id"]


@pytest.mark.parametrize(("present", "extra"), [("", "onnxruntime"), ("onnxruntime.py", "onnx")])
def test_models_get_one_onnx_runtime_and_its_failure_stops_nothing(farm, tmp_path, capfd, present, extra):
    venv.create(folder := tmp_path / "venv", symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / (present or "other.py")).touch()
    # A stand-in for pip, on a machine for which no extra has a wheel.
    (packages / "pip.py").write_text("import sys; print(sys.argv[-1]); sys.exit(sys.argv[-1].endswith(']'))")

    assert bootstrap.install(bootstrap.Farm(farm.invite()), tmp_path, tmp_path).endswith("opfarm")
    assert f".whl[{extra}]\nONNX could not be installed" in capfd.readouterr().err


def test_a_wrong_certificate_a_wrong_secret_or_a_closed_port_is_named_and_nothing_runs(farm, machine):
    invite, port = farm.invite(), free_port()
    (machine.folder / "json.py").write_text("raise SystemExit(7)")

    for change, words in (
        ({"fingerprint": "0" * 64}, "the certificate is not the one in the invite"),
        ({"secret": "guess"}, "does not know this invite"),
        ({"url": f"https://127.0.0.1:{port}"}, f"cannot install from 127.0.0.1:{port}"),
    ):
        assert words in paste(machine, paste_lines(altered(invite, **change)).sh, 1)
    assert not machine.path.exists()


@pytest.mark.parametrize("passing", ["Standard", "Legacy"])
def test_powershell_passes_the_line_on_whole(farm, machine, passing):
    """`Legacy` is how Windows PowerShell 5.1 passes arguments. The script answers, so all arrived."""
    pwsh = conda_forge.program("pwsh")
    (machine.path / "venv" / "precious").mkdir(parents=True)
    line = f"$PSNativeCommandArgumentPassing = '{passing}'; {paste_lines(farm.invite()).powershell}"

    assert "is not a virtual environment" in paste(machine, line, 1, (pwsh, "-NoProfile", "-Command"))
    assert (machine.path / "venv" / "precious").exists()


def test_the_program_holds_nothing_that_a_shell_reads_and_parses_in_an_old_python():
    lines = paste_lines(Code("invite", "https://[fd00::1]:8470", "a" * 64, "secret").encode())

    for line in (lines.sh, lines.powershell):
        _, program, _ = line.split('"')
        assert not re.search(r"[$`\\!]", program)
        ast.parse(program, feature_version=(3, 6))
    ast.parse(Path(bootstrap.__file__).read_text(), feature_version=(3, 6))
    with pytest.raises(BadInput, match="address"):
        paste_lines(Code("invite", "https://a'b:1", "a" * 64, "secret").encode())


def test_a_python_that_is_too_old_or_lacks_venv_is_told_the_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "ensurepip.py").write_text("raise ImportError")
    with pytest.raises(bootstrap.Failure, match=f"apt-get install python3.{sys.version_info.minor}-venv"):
        bootstrap.find_python(tmp_path)

    (tmp_path / "ensurepip.py").unlink()
    recent = sys.executable
    monkeypatch.setattr(sys, "executable", shutil.which("false", path=os.defpath))
    with pytest.raises(bootstrap.Failure, match=r"needs 3\.11 or later. Run this"):
        bootstrap.find_python(tmp_path)
    (newer := tmp_path / "python3.13").symlink_to(recent)
    assert bootstrap.find_python(tmp_path) == str(newer)


@pytest.mark.parametrize("data", ["", "/data", "relative"])
def test_the_script_finds_the_home_that_opfarm_will_use(monkeypatch, data):
    monkeypatch.delenv("OPFARM_HOME", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", data)
    assert bootstrap.find_home() == platformdirs.user_data_path("opfarm", appauthor=False)
