"""The command that the page gives for a failure, pasted into a shell that stands in another folder."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.homes import OPFARM
from tests.support.pages import cells, chromium, watched_page

SUITE = """format = 1
[[case]]
name = "it's wrong"
operator = "abs"
input = [-1.5, 2]
expected = [1.5, 3]
[[case]]
operator = "neg"
input = [1]
"""


@pytest.fixture(scope="module")
def page():
    with chromium() as browser, watched_page(browser) as page:
        yield page


@pytest.mark.skipif(os.name == "nt", reason="the commands are for a POSIX shell")
def test_it_works_from_any_folder_and_does_not_name_the_user(opfarm, page, tmp_path):
    own = tmp_path / "user-name"
    opfarm.env["HOME"] = str(own)
    project, reading, elsewhere = own / "it's $my project", own / "reading", tmp_path / "elsewhere"
    for folder in (project / "suites", reading, elsewhere):
        folder.mkdir(parents=True)
    (project / "suites" / "own.toml").write_text(SUITE)
    (project / "loose.toml").write_text("format = 1\nulp = 2\n")
    (reading / "strict.toml").write_text("format = 1\nulp = 0\n")
    environment = opfarm.env | {"PATH": f"{Path(OPFARM).parent}{os.pathsep}{os.environ['PATH']}"}

    def pasted(report):
        page.goto(report.as_uri())
        cells(page, "abs").click()
        command = page.locator(".command code").inner_text()
        assert own.name not in command
        done = subprocess.run(
            f"{command} --no-confirm --check", shell=True, cwd=elsewhere, env=environment, capture_output=True
        )
        assert done.returncode == 1, (command, done.stderr)
        again = opfarm.report()
        assert [(each["case"].rpartition("/")[2], each["status"]) for each in again["results"]] == [
            ("it's wrong", "fail")
        ]
        return done.stdout.decode()

    opfarm.folder = project
    opfarm("run", "suites/own.toml", "--backend", "numpy", "--profile", "loose.toml", "-o", "r.html")
    assert own.name not in opfarm("report", "--format", "junit").stdout
    opfarm.folder = reading
    opfarm("report", "--profile", "strict.toml", "-o", "r.html")

    assert "loose.toml" in pasted(project / "r.html")
    assert "strict.toml" in pasted(reading / "r.html")
