"""The host in a real Chromium, with a planted library."""

import json
import math
import tempfile
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from opfarm_suites.dtypes import INTEGERS_4, canonical
from opfarm_suites.graph import Graph, Step
from opfarm_worker.backend import Setup, Unavailable, Unsupported
from opfarm_worker.backends.browser import inspection
from opfarm_worker.backends.browser.conversation import PageError
from opfarm_worker.backends.browser.tab import TabDied
from opfarm_worker.walker import WEBNN_TYPES
from tests.support import browsers
from tests.support.homes import eventually, is_gone
from tests.worker.backends.browser.planted import BACKEND

X = {"x": np.array([1, -2], np.float32)}


def graph(operator, **options):
    step = Step(operator=operator, inputs=("x",), options=options, outputs=("y",))
    return Graph(inputs=("x",), steps=(step,), outputs=("y",), types={})


def state(session, **options):
    return json.loads(session.run(graph("state", **options), {}).arrays["y"].tobytes())


def profiles():
    return set(Path(tempfile.gettempdir()).glob(f"opfarm-browser-{psutil.Process().pid}-*"))


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (browsers.chromium() | {"OPFARM_HOME": tmp_path_factory.mktemp("home")}).items():
            patch.setenv(name, str(value))
        yield {device.variant: device for device in BACKEND.devices()}


@pytest.fixture(scope="module")
def opened(devices, tmp_path_factory):
    library = tmp_path_factory.mktemp("library") / "library.zip"
    with zipfile.ZipFile(library, "w") as archive:
        archive.writestr("dist/a b.js", "globalThis.LIBRARY = 'loaded';")
    with closing(BACKEND.open(Setup(device=devices["webgl"], flags={"A": "1"}, library=library))) as session:
        yield session


@pytest.fixture
def session(opened):
    opened.reset()
    return opened


def test_devices_are_the_variants_that_work(devices):
    assert set(devices) == {"cpu", "wasm", "webgl", "webgpu"}
    assert set(devices["cpu"].dimensions) == {"browser", "browser_version", "api"}
    for api in ("webgl", "webgpu"):
        dimensions = devices[api].dimensions
        assert (dimensions["api"], dimensions["software"]) == (api, "true")
        assert "swiftshader" in dimensions["gpu"].lower()
        assert dimensions["browser_version"].count(".") == 3


def test_listing_again_starts_no_browser(devices, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", None)
    assert BACKEND.devices() == list(devices.values())


def test_tensors_travel_bit_for_bit(session):
    noise = np.random.default_rng(0).bytes(2**21)
    sent = {
        dtype: canonical(np.frombuffer(noise[:48], dtype.numpy)).reshape(3, -1).T
        for dtype in (*WEBNN_TYPES, *INTEGERS_4)
    }
    sent |= {"scalar": np.array(-0.0, np.float16), "__proto__": np.frombuffer(noise, np.float32)}
    back = session.run(graph("identity"), sent).arrays
    assert [(name, a.dtype, a.shape, a.tobytes()) for name, a in back.items()] == [
        (name, a.dtype, a.shape, a.tobytes()) for name, a in sent.items()
    ]


def test_the_script_gets_its_library_its_flags_and_exact_numbers(session):
    assert state(session, a=math.nan, b=-math.inf, c=-0.0, d=2**64 - 1, e=2**53) == {
        "calls": 1,
        "flags": {"A": "1"},
        "isolated": True,
        "library": "loaded",
        "seen": ["number NaN", "number -Infinity", "number -0", f"bigint {2**64 - 1}", f"number {2**53}"],
    }


def test_reset_forgets(session):
    assert [state(session)["calls"] for _ in range(2)] == [1, 2]
    session.reset()
    assert state(session)["calls"] == 1


def test_each_answer_of_a_batch_comes_before_the_next_case_ends(session, capfd):
    batch = session.run_batch([(graph(name), X) for name in ("tan", "sin", "exp", "neg", "softsign")])
    answers = [next(batch) for _ in range(4)]
    assert [(type(answer), str(answer)) for answer in answers[:3]] == [
        (Unsupported, "no tan in Python"),
        (Unsupported, "no sin in the page"),
        (PageError, "RangeError: exp failed"),
    ]
    assert answers[3].arrays["y"].tolist() == [-1, 2]
    assert 'exp is about to fail {"code":7}' in capfd.readouterr().err


@pytest.mark.parametrize("fault", ["loseQuietly", "loseAndHang"])
def test_a_lost_context_is_a_crash(session, fault):
    with pytest.raises(PageError, match="WebGL context was lost"):
        session.run(graph(fault), X)


@pytest.mark.parametrize(
    ("variant", "victim", "message"),
    [("cpu", "renderer", "tab died"), ("webgpu", "gpu-process", "WebGPU device was lost")],
)
def test_a_dead_process_is_a_crash_and_closing_leaves_nothing(devices, variant, victim, message):
    me = psutil.Process()
    others, kept = set(me.children(recursive=True)), profiles()
    with closing(BACKEND.open(Setup(device=devices[variant]))) as session:
        ours = set(me.children(recursive=True)) - others
        (profile,) = profiles() - kept
        batch = session.run_batch([(graph("neg"), X), (graph("softsign"), X)])
        assert next(batch).arrays["y"].tolist() == [-1, 2]
        for process in ours:
            if f"--type={victim}" in command_of(process):
                process.kill()
        answer = next(batch)
        assert isinstance(answer, TabDied | PageError)
        assert message in str(answer)
    assert not profile.exists()
    eventually(lambda: all(is_gone(process.pid) for process in ours), "the browser to end")


def command_of(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def test_a_renderer_that_has_changed_since_its_inspection_is_refused(devices):
    (kept,) = inspection._folder().glob("*.json")
    truth = kept.read_text()
    kept.write_text(truth.replace("SwiftShader", "Radeon"))
    try:
        stale = next(device for device in BACKEND.devices() if device.variant == "webgl")
        with pytest.raises(Unavailable, match=r"gpu is now '.*SwiftShader.*', not '.*Radeon"):
            BACKEND.open(Setup(device=stale))
        assert not kept.exists()
    finally:
        kept.write_text(truth)
