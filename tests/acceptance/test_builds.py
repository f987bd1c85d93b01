"""Native versions, builds and plugins, from the command line to the matrix."""

import hashlib
import os
import re
import shlex
import shutil
import tracemalloc
from contextlib import closing
from importlib import metadata

import pytest

from opfarm_orchestrator import client
from opfarm_orchestrator.access.logins import current_login
from opfarm_orchestrator.farm.builds import backend_sources
from opfarm_orchestrator.farm.remote import RemoteFarm
from opfarm_orchestrator.libraries import wheels
from opfarm_orchestrator.protocol import InstallRequest, TrialRequest
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.protocol.uplink import Refused
from tests.support import tiny_wheels
from tests.support.farms import Farm
from tests.support.needs import ROOT

TANH = ("--case", "tanh/float32/ordinary", "--no-confirm")
FAULTY = tiny_wheels.EXAMPLE.replace("np.tanh", "np.sinh")
WASMTIME = metadata.version("wasmtime")
BIT_31 = "".join(
    f'[[case]]\noperator = "{operator}"\ndtype = "int64"\n{rest}\n'
    for operator, rest in {
        "sign": "input = [2500000000, 3500000000, 9, 9]",
        "clamp": "input = [2500000000, 3500000000, 9, 9]\noptions = { minValue = 0, maxValue = 50 }",
        "max": "inputs.a = [2500000000, 3500000000, 9, 9]\ninputs.b = [1, 2, 3, 4]",
        "min": "inputs.a = [2500000000, 3500000000, 9, 9]\ninputs.b = [1, 2, 3, 4]",
    }.items()
)


def by_target(report):
    names = {target["id"]: f"{target['spec']} on {target['worker']}" for target in report["targets"]}
    found = {}
    for result in report["results"]:
        found.setdefault(names[result["target"]], []).append(result["status"])
    return found


def by_spec(report):
    return {name.partition(" on ")[0]: statuses for name, statuses in by_target(report).items()}


def test_a_published_version_fails_beside_todays_and_bisect_finds_the_one_that_mended_it(opfarm):
    (opfarm.folder / "bits.toml").write_text(BIT_31)

    opfarm(
        "run", "bits.toml", "--backend=onnxruntime@1.26.0:cpu", "--backend=onnxruntime:cpu", "--no-confirm"
    )
    assert by_spec(opfarm.report()) == {
        "onnxruntime@1.26.0:cpu": ["fail"] * 4,
        "onnxruntime:cpu": ["pass"] * 4,
    }

    opfarm("shrink", "bits/max")
    assert (
        "# Install: pip install numpy onnxruntime==1.26.0\n" in (opfarm.folder / "repro/repro.py").read_text()
    )

    found = opfarm("bisect", "onnxruntime:cpu", "--suite", "bits.toml", "--from", "1.26.0", "--to", "1.32.0")
    assert "and 3 more: failing in 1.31." in found.stdout
    assert found.stdout.endswith("\n1.32.0\n")


def test_builds_stand_side_by_side_and_those_that_cannot_be_installed_keep_their_columns(opfarm):
    tiny_wheels.only_index(opfarm.env, opfarm.folder / "index")
    tiny_wheels.plugin(opfarm.folder / "good")
    tiny_wheels.plugin(opfarm.folder / "my change" / "dist", FAULTY)
    tiny_wheels.plugin(opfarm.folder / "other", tag="cp27-cp27m-win32")
    plugins = ("good", "./my change", "other,name=windows")

    done = opfarm(
        "run", *TANH, *(f"--plugin={each}" for each in plugins), "--backend=wasmtime@v0.0.1", status=3
    )

    report = opfarm.report()
    assert by_spec(report) == {
        "tiny@good": ["pass"],
        "tiny@my-change": ["fail"],
        "tiny@windows": ["unsupported"],
        "wasmtime@0.0.1": ["error"],
    }
    assert re.search(r"tiny@windows does not run on .*: no wheel of tiny fits", done.stderr)
    assert any("cannot install wasmtime 0.0.1: " in (result["detail"] or "") for result in report["results"])

    opfarm("shrink", "tanh/float32/ordinary")
    repro = opfarm.folder / "repro"
    assert "# Install: pip install numpy tiny-1.0-py3-none-any.whl\n" in (repro / "repro.py").read_text()
    command = re.search(r"With opfarm: `opfarm (.*)`", (repro / "report.md").read_text())[1]
    opfarm(*shlex.split(command.replace("case.json", "repro/case.json")), "--no-confirm")
    assert by_spec(opfarm.report()) == {"tiny@my-change": ["fail"]}


def test_another_column_does_not_pass_a_gate_for_a_build_that_ran_nowhere(opfarm):
    tiny_wheels.plugin(opfarm.folder / "dist", tag="cp27-cp27m-win32")
    words = (*TANH, "--plugin", "dist", "--backend", "numpy", "--label", "main", "--against", "main")

    assert "No target ran tiny@1.0" in opfarm("run", *words, status=3).stdout
    assert "nothing to judge" in opfarm("report", "--check", status=3).stderr


def test_a_folder_is_built_and_try_takes_it(opfarm):
    tiny_wheels.only_index(opfarm.env, opfarm.folder / "index")
    opfarm.env["UV_NO_BUILD_ISOLATION"] = "1"
    project = shutil.copytree(ROOT / "docs" / "example-plugin", opfarm.folder / "my-backend")

    assert "example@1.0" in opfarm("try", "tanh", "0.5", "--plugin", "my-backend", "--check").stdout

    (project / "pyproject.toml").write_text("[project")
    assert "cannot build my-backend into a wheel" in opfarm("run", "--plugin", "my-backend", status=2).stderr


@pytest.fixture(scope="module")
def lab(module_homes):
    """Of its two workers, only `willing` allows anything."""
    farm = Farm(module_homes)
    for name, allows in (("willing", ("--allow", "releases", "--allow", "builds")), ("wary", ())):
        home = module_homes(name)
        tiny_wheels.release(tiny_wheels.only_index(home.env, home.folder / "index"), "wasmtime", WASMTIME)
        setattr(farm, name, farm.join(name, *allows, "--slots", "1", home=home))
    return farm


def test_only_the_worker_that_allows_releases_runs_one_and_the_run_names_the_other(lab):
    release = ("--backend", f"wasmtime@{WASMTIME}:simd")

    done = lab.opfarm("run", *TANH, *release, "--check", "--label", "release")

    assert by_target(lab.opfarm.report()) == {f"wasmtime@{WASMTIME}:simd on willing": ["pass"]}
    for said in (done.stderr, done.stdout):
        assert re.search(r"does not run on wary: .* `opfarm join --allow releases`", " ".join(said.split()))
    refusal = lab.opfarm("run", *TANH, *release, "--on", "worker=wary", "--check", status=2).stderr
    assert "no worker may run it" in refusal
    assert "--allow releases" in refusal
    assert not (lab.wary.path / "environments").exists()


def test_a_plugin_reaches_a_worker_that_never_had_it_and_is_sent_and_installed_once(lab, monkeypatch):
    wheel = tiny_wheels.plugin(lab.opfarm.folder / "dist")
    held = lab.opfarm.path / "tensors" / hashlib.sha256(wheel.read_bytes()).hexdigest()
    monkeypatch.setenv("OPFARM_HOME", str(lab.opfarm.path))
    monkeypatch.delenv("OPFARM_TOKEN", raising=False)

    def run():
        with client.connect() as farm:
            run = farm.launch(cases="tanh/float32/ordinary", plugins=wheel)
            assert by_target(lab.await_end(run)) == {"tiny@1.0 on willing": ["pass"]}
        return run, held.stat().st_ino, lab.willing.worker.stderr.count('"event": "installing"')

    (first, *once), (second, *again) = run(), run()
    assert once == again

    lab.call("POST", "/prune", json={"runs": [first]})
    assert held.exists()
    lab.call("POST", "/prune", json={"runs": [second]})
    assert not held.exists()


def test_a_large_wheel_is_uploaded_without_being_held_in_memory(lab):
    large = tiny_wheels.wheel(
        lab.opfarm.folder / "large",
        "large",
        files={"large.py": os.urandom(2**25)},
        backends={"large": "large:B"},
    )
    with closing(RemoteFarm(current_login(lab.opfarm.path))) as farm:
        tracemalloc.start()
        try:
            specs, _, sources = backend_sources((), [str(large)], farm.shelf)
            farm.install(InstallRequest(backends=specs, wheels=sources, on=("worker=wary",)))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak < 2**24
    assert (lab.opfarm.path / "tensors" / sources[0].environment.wheels[0].digest).stat().st_size > 2**25


def test_a_launcher_runs_what_is_sandboxed_and_gets_no_host_code_in_by_any_door(lab, opfarm):
    run = lab.call("POST", "/runs", json={"backends": [f"wasmtime@{WASMTIME}:simd"], "cases": [TANH[1]]})[
        "run"
    ]
    (target,) = lab.await_end(run)["targets"]
    opfarm("login", lab.invite("launcher"))
    tiny_wheels.plugin(opfarm.folder / "dist")

    opfarm("run", *TANH, "--backend", "numpy", "--check")
    for words in (("run", "--plugin", "dist"), ("run", "--backend", "wgpu@1.0"), ("resume", run)):
        assert "host code, which needs the role operator" in opfarm(*words, status=2).stderr
    said = opfarm("run", "--backend", "onnxruntime:qnn,backend_path=./mine.so", status=2).stderr
    assert "host code, which needs the role operator" in said
    with closing(RemoteFarm(current_login(opfarm.path))) as farm, pytest.raises(Refused, match="host code"):
        farm.trial(TrialRequest(parent=run, target=target["id"], jobs=(b"",)))
    with lab.client(opfarm) as http:
        assert http.post("/api/v1/runs", json={"backends": ["wgpu@1.0"]}).status_code == 403
        for path in ("invites", "tokens", "prune", "bundles", "workers/wary/drain"):
            assert http.post(f"/api/v1/{path}").status_code == 403, path


def test_two_builds_of_one_name_are_refused(lab):
    for name, source in (("a", tiny_wheels.EXAMPLE), ("b", FAULTY)):
        tiny_wheels.plugin(lab.opfarm.folder / name, source)

    said = lab.opfarm("run", *TANH, "--plugin", "a,name=x", "--plugin", "b,name=x", status=2).stderr

    assert "two builds have the name tiny@x" in said


@pytest.mark.parametrize("version", [">=1.2", "latest", "1.26.0 --no-binary", "1.*", "-e"])
def test_a_version_is_only_a_version(lab, version):
    with lab.client() as http:
        answer = http.post("/api/v1/runs", json={"backends": [f"onnxruntime@{version}"]})

    assert (answer.status_code, "is not an exact version" in answer.text) == (400, True)


def test_a_build_goes_by_its_version_unless_something_else_in_the_run_has_that(tmp_path):
    def names(*texts):
        specs = backend_sources(texts, (), Shelf(tmp_path / "shelf")).backends
        return [Spec.parse(text).options.get("name") for text in specs]

    ours = f"wgpu@{tiny_wheels.wheel(tmp_path / 'fix' / 'dist', 'wgpu', '0.40', {'wgpu/a.py': ''})}"

    assert names(ours, f"{ours}:gl") == ["0.40", "0.40"]
    assert names(ours, "wgpu@0.40") == ["fix", None]
    assert names(f"{ours}:gl,name=pr-1") == ["pr-1"]


def test_what_is_no_build_or_plugin_is_refused_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = tiny_wheels.wheel(tmp_path / "plain", "plain")
    shutil.copy(plain, "renamed.whl")
    (tmp_path / plain.name).write_bytes(plain.read_bytes()[:-30])
    (tmp_path / "empty").mkdir()
    for version in ("1", "2"):
        tiny_wheels.wheel(tmp_path / "stale", "torch", version)
    tiny_wheels.plugin(tmp_path / "taken", name="numpy")
    tiny_wheels.plugin(tmp_path / "good")
    specs = {
        "torch@./absent": "there is no file or folder",
        "torch@./empty": "holds no wheel",
        "torch@renamed.whl": "does not have a wheel's name",
        f"torch@{plain.name}": "damaged or cut short",
        "torch@./stale": "holds torch 1 and 2",
        "torch@./plain": "is no build of torch",
        "tiny@./good": "pass --plugin ./good",
        "numpy@./good": "has no versions",
    }
    plugins = {"plain": "is no plugin", "taken": "built-in", "": "is empty", "good,name=a:b": "cannot name"}

    for texts, cause in (
        *((([k], []), v) for k, v in specs.items()),
        *((([], [k]), v) for k, v in plugins.items()),
    ):
        with pytest.raises(BadInput, match=re.escape(cause)):
            backend_sources(*texts, Shelf(tmp_path / "shelf"))


def test_the_versions_to_bisect_are_the_stable_ones_with_a_wheel_that_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    index = tiny_wheels.only_index(os.environ, tmp_path)
    for version in ("0.9", "1.9.0", "1.10.0+cpu", "1.10.0.post1", "1.11.0rc1", "1.12.0"):
        tiny_wheels.wheel(index, "torch", version)
    tiny_wheels.wheel(index, "torch", "1.11.0", tag="cp27-cp27m-win32")

    assert wheels.published("torch", "1.0") == ["1.9.0", "1.10.0", "1.10.0.post1", "1.12.0"]
