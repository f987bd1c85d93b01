"""A variable that is set but empty is refused, and its default does not stand in for it."""

import pytest

RUN = ("run", "--case", "neg/float32/*", "--backend", "numpy", "--check")
SERVE = ("serve", "--listen", "127.0.0.1:0")


@pytest.mark.parametrize("value", ["", " \n"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("OPFARM_TOKEN", RUN),
        ("OPFARM_TOKEN", ("invite",)),
        ("OPFARM_HOME", ("runs",)),
        ("OPFARM_BROWSER", RUN),
        ("OPFARM_LIBRARY_CACHE", RUN),
        ("OPFARM_BROKER", SERVE),
    ],
)
def test_it_exits_2_and_is_named(opfarm, name, command, value):
    opfarm.env |= {name: value, "XDG_DATA_HOME": str(opfarm.folder / "data")}

    assert f"{name} is set but empty" in opfarm(*command, status=2).stderr
    assert not list(opfarm.folder.rglob("results.sqlite"))


def test_an_empty_broker_flag_starts_no_other_broker(opfarm):
    assert "--broker is empty" in opfarm(*SERVE, "--broker", "", status=2).stderr


@pytest.mark.parametrize("command", [RUN, ("report", "--check")])
def test_an_empty_profile_is_not_the_default_one(opfarm, command):
    assert "--profile is empty" in opfarm(*command, "--profile", "", status=2).stderr


def test_a_command_that_asks_for_this_machine_needs_no_token(opfarm):
    opfarm.env["OPFARM_TOKEN"] = ""

    assert "of this machine" in opfarm("runs", "--local").stderr
