"""What the page makes of browsers that a test machine lacks. Node runs it, with their answers."""

import json
import shutil
import subprocess

import pytest

from opfarm_worker.backends.browser.webnn import BACKEND
from opfarm_worker.browser.facts import Api, Facts
from opfarm_worker.browser.site import PAGE
from tests.support import needs

BROWSER = """
const { platform, devices, info } = JSON.parse(process.argv[2]);
const destroyable = async () => ({ destroy() {} });
const gpu = { requestAdapter: async () => info && { info, requestDevice: destroyable } };
const value = { platform, userAgent: "Chrome/156.0", gpu, ml: { createContext: destroyable } };
Object.defineProperty(globalThis, "navigator", { value });
globalThis.MLGraphBuilder = class {
  input() {}
  matmul() {}
  build = async () => ({ devices: devices ?? undefined });
};
const { findFacts } = await import("./apis.js");
console.log(JSON.stringify(await findFacts(["webgpu", "webnn-cpu", "webnn-gpu", "webnn-npu"])));
"""
CARD = {"description": "NVIDIA GeForce RTX 4080", "driver": "D3D12 driver version 32.0.15.6590"}
WARP = {"description": "Microsoft Basic Render Driver", "isFallbackAdapter": True}


@pytest.fixture
def facts_of(tmp_path):
    node = needs.program("node", package="nodejs")
    for name in ("apis.js", "ml.js"):
        shutil.copy(PAGE / name, tmp_path)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "browser.js").write_text(BROWSER)

    def find(platform, devices, info):
        answers = json.dumps({"platform": platform, "devices": devices, "info": info})
        return Facts.model_validate_json(subprocess.check_output([node, tmp_path / "browser.js", answers]))

    return find


@pytest.mark.parametrize(
    ("platform", "devices", "info", "offered"),
    [
        ("Win32", [], CARD, {"cpu": None, "gpu": "true", "npu": "true"}),
        ("Win32", [], WARP, {"cpu": None, "npu": "true"}),
        ("Win32", ["cpu"], CARD, {"cpu": None}),
        ("Win32", None, CARD, {"cpu": None}),
        ("Linux x86_64", [], CARD, {"cpu": None}),
        ("MacIntel", ["gpu"], CARD, {"gpu": None}),
    ],
)
def test_a_device_that_webnn_does_not_confirm_is_marked(facts_of, platform, devices, info, offered):
    facts = facts_of(platform, devices, info)
    webnn = [api for api in facts.apis if api is not Api.WEBGPU]
    assert {api.partition("-")[2]: facts.dimensions(api).get("unconfirmed") for api in webnn} == offered


def test_an_npu_that_may_not_be_there_runs_only_when_named(facts_of):
    edge = type("Install", (), {"key": "edge", "name": "edge", "dimensions": {}})
    offers = BACKEND._offers({edge: facts_of("Win32", [], CARD)})
    assert {device.variant: device.usual for device, *_ in offers} == {"cpu": True, "gpu": True, "npu": False}


def test_the_driver_is_a_dimension_where_the_browser_tells_it(facts_of):
    facts = facts_of("Win32", [], CARD)
    drivers = [facts.dimensions(api).get("driver") for api in (Api.WEBGPU, Api.WEBNN_GPU, Api.WEBNN_CPU)]
    assert drivers == [CARD["driver"], CARD["driver"], None]
    assert "driver" not in facts_of("Win32", [], WARP).dimensions(Api.WEBGPU)
