"""Finding and starting browsers, with programs that only pretend to be one."""

import os
import subprocess
import sys
import tempfile

import pytest

from opfarm_worker.backend import Unavailable
from opfarm_worker.backends.browser import inspection, installs, launch, profiles
from opfarm_worker.browser.facts import Api, Engine, Facts
from tests.worker.backends.browser.planted import BACKEND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the pretenders are shell scripts on PATH")


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("OPFARM_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("OPFARM_BROWSER", raising=False)
    monkeypatch.delenv("OPFARM_BROWSER_ARGS", raising=False)

    def make(name, script=""):
        (path := tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return make


def test_each_browser_is_found_once(pretend):
    for name in ("chromium", "chromium-browser", "google-chrome-stable", "microsoft-edge", "firefox-esr"):
        pretend(name)
    assert [(install.key, install.path.name) for install in installs.find()] == [
        ("chromium", "chromium"),
        ("chrome", "google-chrome-stable"),
        ("edge", "microsoft-edge"),
        ("firefox", "firefox-esr"),
    ]


def test_the_setting_replaces_the_search_and_keeps_the_usual_key(pretend, monkeypatch):
    usual, nightly, _ = pretend("chromium"), pretend("Firefox Nightly"), pretend("firefox")
    monkeypatch.setenv("OPFARM_BROWSER", os.pathsep.join((str(usual), "Chromium", f'"{nightly}"', "")))
    first, second = installs.find()
    assert (first.key, second.name, second.path) == ("chromium", "firefox", nightly)
    assert second.key != "firefox"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("OPFARM_BROWSER", "none", "no browser was found. Install Chromium"),
        ("OPFARM_BROWSER", "/no/such", "OPFARM_BROWSER names '/no/such', which is not a program"),
        ("OPFARM_BROWSER_ARGS", "--a='b", "OPFARM_BROWSER_ARGS cannot be read"),
    ],
)
def test_unavailable_says_what_to_do(pretend, monkeypatch, name, value, message):
    pretend("chromium")
    monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match=message):
        BACKEND.devices()


def test_a_broken_browser_is_tried_once_until_it_changes(pretend, monkeypatch, tmp_path):
    monkeypatch.setenv("OPFARM_BROWSER", "chromium")
    script = f"echo >> {tmp_path}/starts; echo libnss3.so is missing; exit 127"
    for text, starts in ((script, 1), (None, 1), (f"{script} ", 2)):
        if text:
            pretend("chromium", text)
        with pytest.raises(Unavailable, match=r"exited with status 127: libnss3\.so is missing"):
            BACKEND.devices()
        assert (tmp_path / "starts").read_text().count("\n") == starts


def test_a_broken_browser_is_named_beside_one_that_works(pretend, monkeypatch):
    pretend("firefox", "echo libgtk is missing; exit 127")
    pretend("chromium")
    ask, facts = inspection._ask, Facts(browser="chromium", version="1", apis={Api.JAVASCRIPT: Engine()})
    works = inspection._Finding(booted=0, made=0, facts=facts)
    monkeypatch.setattr(
        inspection, "_ask", lambda install: works if install.name == "chromium" else ask(install)
    )
    monkeypatch.setenv("OPFARM_BROWSER", os.pathsep.join(("chromium", "firefox")))

    (device,) = BACKEND.devices()

    assert "libgtk is missing" in device.lacking["firefox"]


def test_the_users_flags_win_and_only_root_goes_without_a_sandbox(pretend, monkeypatch):
    pretend("chromium")
    monkeypatch.setenv("OPFARM_BROWSER_ARGS", "--use-angle=vulkan --enable-features=Vulkan")
    for user in (0, 1000):
        monkeypatch.setattr(os, "geteuid", lambda user=user: user)
        flags = launch.flags(installs.find()[0])
        last = dict(flag.partition("=")[::2] for flag in flags)
        assert ("--no-sandbox" in flags) == (user == 0)
        assert last["--use-angle"] == "vulkan"
        assert last["--enable-features"] == "WebMachineLearningNeuralNetwork,Vulkan"


def test_the_profile_of_a_dead_process_is_swept(pretend, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with subprocess.Popen([pretend("other")]) as dead:
        pass
    install = installs.Install("chromium", tmp_path, "key")
    in_use = profiles.create(install)
    (orphan := tmp_path / f"opfarm-browser-{dead.pid}-x" / "profile").mkdir(parents=True)
    profiles.create(install)
    assert (in_use.exists(), orphan.parent.exists()) == (True, False)
