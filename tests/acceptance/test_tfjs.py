"""The faults of TensorFlow.js that people have reported, found by built-in cases in a real browser."""

import zipfile
from contextlib import closing

import pytest

from opfarm_orchestrator.access.logins import current_login
from opfarm_orchestrator.farm.remote import RemoteFarm
from opfarm_orchestrator.libraries.catalog import NotInVersion
from opfarm_orchestrator.protocol import RunRequest
from tests.support import browsers, needs
from tests.support.farms import Farm
from tests.support.homes import LIBRARY_CACHE

WASM, WEBGL, WEBGPU = (f"tfjs@4.22.0:{variant}" for variant in ("wasm", "webgl", "webgpu"))
UNIFORMS = f"{WEBGL},WEBGL_USE_SHAPES_UNIFORMS=true"
BYTE_TEXTURES = "tfjs@0.11.6:webgl,WEBGL_FLOAT_TEXTURE_ENABLED=false"
BEFORE, AFTER = "tfjs@3.9.0:wasm", "tfjs@3.10.0:wasm"

SUMS = ("reduceSum/int32/sums-uniform-4194304", "reduceSum/int32/integers-minus-2e11")
SMALL_SUM = "reduceSum/int32/sums-bright-65536"
COS = "cos/float32/huge"
PRIMER, PRIMED = (f"matmul/float32/cache-rows16385-forward-{n}" for n in (1, 2))
CLAMP, SPLIT = "clamp/float32/bounds-0-to-1", "split/float32/moved-counting"
NAN_CLAMP, ADD = "clamp/float32/special-lanes-nan", "add/int32/integers-2e24"


@pytest.fixture(scope="module")
def results(module_homes):
    """By spec and case. The long sums have a run of their own, since a software GPU is slow at them."""
    needs.program("npm", package="npm")
    opfarm, found = module_homes("tfjs"), {}
    opfarm.env |= browsers.chromium()
    for specs, cases in {
        (BEFORE, AFTER): (*SUMS, SMALL_SUM),
        (WASM, WEBGL, WEBGPU, UNIFORMS, BYTE_TEXTURES): (COS, PRIMER, PRIMED, CLAMP, SPLIT, NAN_CLAMP, ADD),
    }.items():
        chosen = (*(f"--backend={spec}" for spec in specs), *(f"--case={case}" for case in cases))
        opfarm("run", "--suite", "standard", "--timeout", "5m", "--no-confirm", *chosen)
        report = opfarm.report()
        spec_of = {target["id"]: target["spec"] for target in report["targets"]}
        found |= {(spec_of[result["target"]], result["case"]): result for result in report["results"]}
    return found


def statuses(results, case, *specs):
    return [results[spec, case]["status"] for spec in specs]


def test_integer_sums_on_wasm_are_wrong_until_3_10(results):
    for case in SUMS:
        assert statuses(results, case, BEFORE, AFTER) == ["fail", "pass"]
    assert statuses(results, SMALL_SUM, BEFORE, AFTER) == ["pass", "pass"]


def test_webgl_gets_the_cosine_of_huge_angles_wrong(results):
    assert statuses(results, COS, WEBGL, WASM) == ["fail", "pass"]


def test_shape_uniforms_make_one_matmul_spoil_the_next(results):
    assert statuses(results, PRIMER, UNIFORMS, WEBGL) == ["pass", "pass"]
    assert statuses(results, PRIMED, UNIFORMS, WEBGL) == ["fail", "pass"]


def test_byte_textures_break_bounds_and_change_moved_values(results):
    assert "out-of-bounds" in results[BYTE_TEXTURES, CLAMP]["findings"]
    assert "not-exact" in results[BYTE_TEXTURES, SPLIT]["findings"]
    for case in (CLAMP, SPLIT):
        assert statuses(results, case, BYTE_TEXTURES, WEBGL) == ["fail", "pass"]
    assert statuses(results, COS, BYTE_TEXTURES) == ["unsupported"]


def test_on_webgl_a_nan_keeps_its_neighbours_from_being_clamped(results):
    assert statuses(results, NAN_CLAMP, WEBGL) == ["fail"]
    assert "out-of-bounds" in results[WEBGL, NAN_CLAMP]["findings"]


def test_the_gpu_backends_add_integers_as_floats(results):
    assert statuses(results, ADD, WEBGL, WEBGPU, WASM) == ["fail", "fail", "pass"]


def test_a_build_reaches_a_worker_by_way_of_the_farm_and_outlasts_its_folder(homes, results):
    farm = Farm(homes)
    laptop, worker = homes("laptop"), homes("worker")
    worker.env |= browsers.chromium() | {"OPFARM_LIBRARY_CACHE": str(worker.folder / "unused")}
    farm.join("worker", "--backend", "tfjs:cpu", "--backend", "tfjs:webgpu", home=worker)
    laptop("login", farm.invite("operator"))
    with zipfile.ZipFile(next(LIBRARY_CACHE.glob("tfjs@4.22.0-*.zip"))) as release:
        edited = release.read("tf.min.js") + b"\n;globalThis.tf = { ...tf, neg: tf.abs };"
    (script := laptop.folder / "tf.min.js").write_bytes(edited)
    farm.call("POST", "/workers/worker/drain")

    cases = ("--case", "neg/float32/ordinary", "--case", "abs/float32/ordinary", "--no-confirm")
    run = laptop("run", "--backend", "tfjs@.:cpu", *cases, "--absent", "--detach").stdout.strip()
    farm.call("POST", f"/runs/{run}/cancel")
    script.unlink()
    farm.call("POST", "/workers/worker/resume")
    farm.call("POST", f"/runs/{run}/resume")

    report = farm.await_end(run)
    assert {r["operator"]: r["status"] for r in report["results"]} == {"abs": "pass", "neg": "fail"}
    assert report["targets"][0]["dimensions"]["library_version"] == "laptop"
    assert not (worker.folder / "unused").exists()
    with closing(RemoteFarm(current_login(laptop.path))) as remote:
        assert {"3.9.0", "3.10.0"} < set(remote.published_versions("tfjs"))
        with pytest.raises(NotInVersion):
            remote.launch(RunRequest(backends=("tfjs@3.9.0:webgpu",)))
