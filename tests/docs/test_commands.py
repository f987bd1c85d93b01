"""The manual's commands, in order, in one home, against a real farm. exceptions.toml has the departures."""

import shlex
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from opfarm_orchestrator import logs
from opfarm_orchestrator.access.codes import Code
from opfarm_orchestrator.cli import app
from tests.docs.manual import PAGES
from tests.support.farms import Farm
from tests.support.needs import lacks

EXCEPTIONS = tomllib.loads(Path(__file__).with_name("exceptions.toml").read_text(encoding="utf-8"))
ORDER = ("docs/guides/models.md", "README.md", "docs/guides/farm.md", "docs/guides/repro.md")
"""The README uses the first guide's files, and the rest follow these."""
WALKED = [PAGES[name] for name in dict.fromkeys((*ORDER, *PAGES)) if name not in EXCEPTIONS["pages"]]
EXCEPTION_OF = {call: entry for entry in EXCEPTIONS["commands"] for call in entry["calls"]}


def opfarm(call):
    """In this process, since starting the command costs more than most of these lines do."""
    result = CliRunner().invoke(app, shlex.split(call)[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{call}\n{result.output}"
    return result.stdout


def save_small_encoder(path):
    """It has the names of the manual's model, which would have to be downloaded."""
    fillers = " ".join(f"x{n + 1} = Abs(x{n})" for n in range(26))
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]> g (int64[batch_size, sequence_length] input_ids) => (y) '
        f"{{ x0 = Gather(table, input_ids) {fillers} y = Sqrt(x26) }}"
    )
    table = np.linspace(1, 2, 8000 * 2, dtype=np.float32).reshape(-1, 2)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, path)


@pytest.fixture
def lab(homes, monkeypatch):
    """The machines and the earlier runs that the manual speaks of."""
    farm = Farm(homes)
    backends = ("numpy", "wasmtime", "wgpu:vulkan", "wasmtime:relaxed-simd", "onnxruntime")
    tags = ("os=macos", "gpu=Apple M1", "rack=2")
    farm.join("mac-mini", *(f"--backend={each}" for each in backends), *(f"--tag={each}" for each in tags))
    if not any(target["device_name"] == "lavapipe" for target in farm.worker("mac-mini")["targets"]):
        lacks("lavapipe, whose faults the manual shows (Debian package mesa-vulkan-drivers)")
    with farm.client() as client:
        invitee = {"Authorization": f"Bearer {Code.decode(farm.invite(), 'invite').secret}"}
        client.post(
            "/api/v1/join", json={"name": "old-laptop", "inventory": {}}, headers=invitee
        ).raise_for_status()
    farm.call("POST", "/workers/old-laptop/drain")  # or it would be absent from every run
    monkeypatch.delenv("OPFARM_TOKEN", raising=False)
    monkeypatch.setenv("OPFARM_HOME", str(farm.opfarm.path))
    monkeypatch.setattr(logs, "configure", lambda service: None)  # It would replace pytest's handlers.
    monkeypatch.chdir(farm.opfarm.folder)
    save_small_encoder("model.onnx")
    for label in ("yesterday", "today"):
        opfarm(f"opfarm run --case 'cos/float32/*' --no-confirm --label {label}")
    return farm


def test_the_commands_work_in_the_order_that_they_are_given(lab):
    for page in WALKED:
        for name, text in page.files().items():
            Path(name).write_text(text, encoding="utf-8")
        for call in page.calls():
            exception = EXCEPTION_OF.get(call, {"add": ""})
            if "add" in exception:
                typed = call.replace("INVITE", lab.invite()) if "INVITE" in call else call
                opfarm(f"{typed} {exception['add']}")


def test_every_exception_has_a_reason_and_is_of_a_command_in_the_manual():
    assert EXCEPTION_OF.keys() <= {call for page in WALKED for call in page.calls()}
    assert all(entry["why"] for entry in EXCEPTIONS["commands"])
