import os
import shutil
import subprocess
import sys
import sysconfig

from tests.support.farms import Farm
from tests.support.homes import install_plugin
from tests.support.needs import ROOT

EXAMPLE = ROOT / "docs" / "example-plugin"


def pip_install(home, package):
    """Into a prefix of the home's own, which `add_prefix` has put on its PYTHONPATH."""
    options = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
    command = [sys.executable, "-m", "pip", "install", *options, "--prefix", home.folder / "prefix", package]
    done = subprocess.run(command, env=home.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def add_prefix(home):
    packages = sysconfig.get_path("purelib", vars={"base": home.folder / "prefix"})
    home.env["PYTHONPATH"] += os.pathsep + packages
    return home


def test_a_running_worker_takes_up_a_new_plugin_and_then_its_next_build(homes, tmp_path):
    farm = Farm(homes)
    lab = farm.join("lab", home=add_prefix(homes("lab")))

    def run():
        request = {"backends": ["example"], "cases": ["tanh/float32/*", "cos/float32/*"]}
        report = farm.await_end(farm.call("POST", "/runs", json=request)["run"])
        (target,) = report["targets"]
        ordinary = {(r["operator"], r["status"]) for r in report["results"] if r["ordinary"]}
        return target["dimensions"]["plugin_version"], ordinary

    pip_install(lab, EXAMPLE)
    install_plugin(lab.plugins, "broken", "a_missing_runtime:BACKEND")
    assert run() == ("1.0", {("tanh", "pass"), ("cos", "unsupported")})
    assert farm.worker("lab")["unavailable"]["broken"] == (
        "the plugin broken 1.0 cannot be imported: ModuleNotFoundError: No module named 'a_missing_runtime'"
    )

    nightly = shutil.copytree(EXAMPLE, tmp_path / "nightly")
    for name, old, new in (("pyproject.toml", '"1.0"', '"1.1"'), ("opfarm_example.py", "np.tanh", "np.sinh")):
        (nightly / name).write_text((nightly / name).read_text().replace(old, new))
    pip_install(lab, nightly)
    assert run() == ("1.1", {("tanh", "fail"), ("cos", "unsupported")})
