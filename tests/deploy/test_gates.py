"""The pull request's workflow and the nightly's timer: their linters, and their own commands."""

import json
import os
import re
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from tests.deploy.test_deploy import DEPLOY, stand_in
from tests.support import conda_forge, tiny_wheels
from tests.support.farms import free_port
from tests.support.homes import OPFARM
from tests.support.needs import program

WORKFLOW = DEPLOY / "github" / "opfarm.yml"
SERVICE, TIMER = (DEPLOY / "nightly" / f"opfarm-nightly.{kind}" for kind in ("service", "timer"))
FEW = ("--case", "tanh/float32/ordinary", "--case", "exp/float32/ordinary", "--no-confirm")
QUICKER = ("--suite standard", "--suite quick")
FAULTY = tiny_wheels.EXAMPLE.replace("np.tanh", "np.sinh")
SECRET = "s3cr3t-of-the-hook"


@pytest.fixture
def hook():
    """A web hook on this machine, with the notices that it has had."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.notices.append(
                (self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.notices, server.url = [], f"json://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_actionlint_accepts_the_workflow():
    done = subprocess.run([conda_forge.program("actionlint"), WORKFLOW], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_the_workflow_passes_on_main_and_then_fails_and_comments_on_a_faulty_pull_request(opfarm):
    steps = {
        step.get("name"): step for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["devices"]["steps"]
    }
    tools = opfarm.folder / "tools"
    narrowed = f'[ "$1" = run ] && set -- "$@" {shlex.join(FEW)} --local || set -- "$@" --local'
    stand_in(tools / "a/opfarm", f'{narrowed}\nexec {shlex.quote(OPFARM)} "$@"')
    stand_in(tools / "b/gh", 'echo "$@" > posted; cat comment.md >> posted')

    def step(title, name):
        path = os.pathsep.join((str(tools / "a"), str(tools / "b"), os.defpath))
        variables = opfarm.env | {"PATH": path, "NAME": name, "NUMBER": "7", "OPFARM_TOKEN": "unused"}
        command = ["bash", "-e", "-c", steps[title]["run"].replace(*QUICKER)]
        return subprocess.run(command, env=variables, cwd=opfarm.folder, timeout=400).returncode

    tiny_wheels.plugin(opfarm.folder / "dist")
    assert step("Run the build on the farm", "main") == 0
    tiny_wheels.plugin(opfarm.folder / "dist", FAULTY)
    (opfarm.folder / "report.html").unlink()
    assert (step("Run the build on the farm", "pr-7"), step("Comment", "pr-7")) == (1, 0)

    assert (opfarm.folder / "report.html").read_text().startswith("<!doctype html>")
    posted = (opfarm.folder / "posted").read_text()
    assert posted.startswith("pr comment 7 --body-file comment.md")
    assert "| regression | tanh/float32/ordinary |" in posted


def test_systemd_accepts_the_timer_and_its_service(tmp_path):
    for path in (SERVICE, TIMER):
        (tmp_path / path.name).write_text(re.sub(r"(?<=ExecStart=)\S+", f'"{OPFARM}"', path.read_text()))
    command = [program("systemd-analyze", package="systemd"), "verify", *tmp_path.iterdir()]

    done = subprocess.run(command, capture_output=True, text=True)

    assert (done.returncode, "opfarm-nightly" in done.stderr) == (0, False), done.stderr


def test_the_nightly_is_silent_until_a_fault_is_planted_and_keeps_its_secret(opfarm, hook):
    line = re.search(r"^ExecStart=\S+(.*)", SERVICE.read_text().replace("\\\n", ""), re.M)[1]
    nightly = [word.replace("%h", str(opfarm.folder)) for word in shlex.split(line.replace(*QUICKER))]
    nightly += [*FEW, "--plugin", "dist", "--notify", f"json://127.0.0.1:{free_port()}/{SECRET}"]
    opfarm.env |= {"NOTIFY_URL": hook.url, "no_proxy": "127.0.0.1"}

    tiny_wheels.plugin(opfarm.folder / "dist")
    opfarm(*nightly)
    assert hook.notices == []

    tiny_wheels.plugin(opfarm.folder / "dist", FAULTY)
    (opfarm.folder / "opfarm-nightly.html").unlink()
    done = opfarm(*nightly, status=1)
    ((path, notice),) = hook.notices
    assert (path, notice["title"], notice["type"]) == (f"/{SECRET}", "opfarm: nightly FAILED", "failure")
    for text in (notice["message"], done.stdout):
        assert "1 worse, 0 known" in text
        assert "fail: tanh/float32/ordinary on tiny@1.0" in text
    assert "could not be sent to URL 2" in done.stderr
    assert (opfarm.folder / "opfarm-nightly.html").exists()
    kept = (path.read_bytes() for path in Path(opfarm.folder).rglob("*") if path.is_file())
    assert not any(SECRET.encode() in data for data in (*kept, done.stdout.encode(), done.stderr.encode()))

    opfarm("wait", "--notify", hook.url, "-o", "a.json", "-o", "b.xml")
    assert "1 failure." in hook.notices[1][1]["message"]
    assert len(json.loads((opfarm.folder / "a.json").read_text())["results"]) == 2
    assert "<testsuite" in (opfarm.folder / "b.xml").read_text()


def test_a_run_that_cannot_start_is_news(opfarm, hook):
    opfarm.env |= {"no_proxy": "127.0.0.1"}

    opfarm("run", "--against", "pruned", "--notify", hook.url, status=2)

    ((_, notice),) = hook.notices
    assert (notice["title"], notice["type"]) == ("opfarm: the run has no verdict", "failure")
    assert "pruned" in notice["message"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--notify", f"nosuch://{SECRET}"), "not one that Apprise takes"),
        (("--notify", ""), "--notify is empty"),
        (("--notify", "env:OPFARM_UNSET"), "--notify is empty"),
        (("-o", "."), "is a folder"),
        (("-o", "a.html", "--detach"), "--detach does not wait"),
    ],
)
def test_what_could_not_be_delivered_is_refused_before_the_run(opfarm, flags, cause):
    said = opfarm("run", *flags, status=2).stderr

    assert cause in said
    assert SECRET not in said
    assert not (opfarm.path / "results.sqlite").exists()
