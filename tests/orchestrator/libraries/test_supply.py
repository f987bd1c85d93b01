import hashlib
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from opfarm_orchestrator.farm.builds import backend_sources
from opfarm_orchestrator.libraries import contents
from opfarm_orchestrator.libraries.cache import SETTING, Cache, label_of
from opfarm_orchestrator.libraries.catalog import LIBRARIES, NotInVersion
from opfarm_orchestrator.libraries.supply import published_versions, supply, version_of
from opfarm_orchestrator.planning.plan import plan
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import RunRequest, WorkerState
from opfarm_suites.errors import BadInput, OpfarmError
from opfarm_worker.backend import Device
from opfarm_worker.protocol.inventory import Inventory, Offer
from opfarm_worker.protocol.spec import Spec
from tests.orchestrator.libraries.conftest import CORE, WASM, tarball

TFJS = LIBRARIES["tfjs"]
OFFERS = (
    Offer(backend="numpy", device=Device()),
    *(Offer(backend="tfjs", device=Device(variant=variant, flags=True)) for variant in TFJS.variants),
)


def planned(cache, *backends):
    """The names in each target's library by its spec, and the notes."""
    blobs = {}

    def put_blob(data):
        blobs[digest := hashlib.sha256(data).hexdigest()] = zipfile.ZipFile(io.BytesIO(data)).namelist()
        return digest

    supplies = supply(map(Spec.parse, backends), OFFERS, cache, put_blob)
    fleet = [(Machine("id", "bench", Inventory(offers=OFFERS)), WorkerState.IDLE)]
    made = plan(RunRequest(backends=backends), [], fleet, datetime.now(UTC), supplies)
    return {target.spec: blobs.get(target.files.get("library")) for target in made.run.targets}, made.notes


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_a_version_is_fetched_once_and_each_variant_gets_only_its_files(
    registry, cache, monkeypatch, tmp_path
):
    with ThreadPoolExecutor() as pool:
        plans = list(pool.map(lambda _: planned(cache, "tfjs@3.9.0", "numpy"), range(3)))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv(SETTING, str(tmp_path / "libraries"))
    plans.append(planned(Cache(tmp_path / "another-home"), "tfjs@v3.9.0", "numpy"))

    assert len(registry.downloads) == 2
    for targets, (note,) in plans:
        assert targets == {
            "tfjs@3.9.0:cpu": ["tf.min.js"],
            "tfjs@3.9.0:wasm": ["a.wasm", "tf-backend-wasm.min.js", "tf.min.js"],
            "tfjs@3.9.0:webgl": ["tf.min.js"],
            "numpy": None,
        }
        assert "3.9.0:webgpu: tfjs 3.9.0 has no @tensorflow/tfjs-backend-webgpu" in note
    with pytest.raises(OpfarmError, match="has no npm on its PATH"):
        planned(cache, "tfjs@3.10.0")


def test_a_damaged_cache_mends_itself(registry, cache, tmp_path):
    before = planned(cache, "tfjs@3.0.0:cpu")
    (kept,) = (tmp_path / "libraries").glob("*.zip")
    kept.write_bytes(kept.read_bytes()[:40])
    assert planned(cache, "tfjs@3.0.0:cpu") == before


def test_a_missing_version_is_told_apart_from_a_missing_variant(registry, cache):
    with pytest.raises(BadInput, match=r"no version 3\.7\.0 .* 3\.0\.0, 3\.5\.0, 3\.9\.0, 3\.10\.0") as error:
        planned(cache, "tfjs@3.7.0:wasm")
    assert error.type is BadInput
    with pytest.raises(NotInVersion, match=r"no version 3\.5\.0 of @tensorflow/tfjs-backend-wasm"):
        planned(cache, "tfjs@3.5.0:wasm")


def test_published_versions_are_the_stable_ones_that_can_run_in_order(registry, cache):
    assert published_versions("tfjs", cache) == ["0.11.6", "3.0.0", "3.5.0", "3.9.0", "3.10.0"]
    assert published_versions("tfjs:wasm", cache) == ["3.0.0", "3.9.0", "3.10.0"]
    with pytest.raises(BadInput, match="numpy has no versions"):
        published_versions("numpy", cache)


@pytest.mark.parametrize(
    "version",
    [
        "latest",
        "4",
        "4.22",
        "^4.0.0",
        "--help",
        "npm:other@1.0.0",
        "user/repo",
        "4.0.0-a.tgz",
        "4.0.0\n",
        "./dist",
    ],
)
def test_only_an_exact_version_reaches_npm(version):
    with pytest.raises(BadInput, match="is not an exact version"):
        version_of(Spec("tfjs", version))


def test_which_versions_a_spec_may_name():
    assert version_of(Spec("tfjs")) == "4.22.0"
    assert version_of(Spec("numpy")) is None
    assert version_of(Spec("ort-web", "1.22.0-dev.20250409-89f8206ba4"))
    with pytest.raises(BadInput, match="numpy has no versions"):
        version_of(Spec("numpy", "2"))
    with pytest.raises(BadInput, match=r"too old.* from 3\.0\.0, and 0\.11\.6"):
        version_of(Spec("tfjs", "2.8.6"))


def test_a_run_without_backends_names_those_that_it_left_out(cache):
    targets, notes = planned(cache)
    assert list(targets) == ["numpy"]
    assert [note for note in notes if "ort-web, tfjs, webgpu, webnn" in note]


def test_a_build_is_known_by_its_content_however_it_is_laid_out(tmp_path):
    files = CORE | WASM
    (tmp_path / "b.tgz").write_bytes(tarball({f"package/dist/{name}": data for name, data in files.items()}))
    write(tmp_path / "flat", files)
    write(tmp_path / "monorepo/tfjs/dist", CORE)
    write(tmp_path / "monorepo/tfjs-backend-wasm/dist", WASM)
    write(tmp_path / "edited", files | {"a.wasm": b"mended"})

    specs, builds, _ = backend_sources(
        [f"tfjs@{tmp_path / name}:wasm" for name in ("b.tgz", "flat", "monorepo", "edited")]
    )

    assert specs[0] == specs[1] == specs[2] != specs[3]
    assert specs[0] == "tfjs@local-93ee9acbbcd8:wasm,name=monorepo"
    assert [sorted(build.files) for build in builds] == [
        ["a.wasm", "tf-backend-wasm.min.js", "tf.min.js"]
    ] * 2


def test_a_build_has_the_variants_and_the_flags_of_its_scripts(tmp_path, cache):
    (named,), (build,), _ = backend_sources([f"tfjs@{write(tmp_path / 'dist', CORE | WASM)},name=pr-1"])
    spec = named.removesuffix(",name=pr-1")
    with pytest.raises(BadInput, match="does not hold the build"):
        planned(cache, spec)
    cache.keep_build(TFJS, build.files)

    assert list(planned(cache, named)[0]) == ["tfjs@pr-1:cpu", "tfjs@pr-1:wasm", "tfjs@pr-1:webgl"]
    assert list(planned(cache, f"{spec},WASM_SIMD=false")[0]) == [f"{spec}:wasm,WASM_SIMD=false"]
    with pytest.raises(NotInVersion, match=r"has no tf-backend-webgpu\.min\.js"):
        planned(cache, f"{spec}:webgpu")
    with pytest.raises(NotInVersion, match="Did you mean 'WEBGL_PACK'"):
        planned(cache, f"{spec}:webgl,WEBGL_PAK=true")
    with pytest.raises(BadInput, match="must be true, false or a number, not 'off'"):
        planned(cache, f"{spec}:webgl,WEBGL_PACK=off")


def test_what_is_no_build_is_refused(tmp_path):
    cut = tarball({"package/dist/tf.min.js": bytes(range(256)) * 99})[:-200]
    write(tmp_path, {"text.tgz": b"hello", "cut.tgz": cut, "empty/readme": b""})
    write(tmp_path / "two", {"tf.min.js": b"", "dist/tf.min.js": b""})
    causes = {
        "absent": "cannot read",
        "text.tgz": "neither a folder nor a whole tarball",
        "cut.tgz": "neither a folder nor a whole tarball",
        "empty": "is no build of tfjs",
        "two": "both in",
    }
    for name, cause in causes.items():
        with pytest.raises(BadInput, match=cause):
            backend_sources([f"tfjs@{tmp_path / name}"])


def test_a_script_brings_the_runtime_that_it_names():
    files = {
        "ort.webgpu.min.mjs": b"import('ort-wasm.jsep.mjs')",
        "ort-wasm.jsep.mjs": b"ort-wasm.jsep.mjs ort-wasm.jsep.wasm",
        "ort-wasm.jsep.wasm": b"ort-wasm.wasm",
        "ort-wasm.mjs": b"ort-wasm.wasm",
        "ort-wasm.wasm": b"",
    }
    assert list(contents.needed(LIBRARIES["ort-web"].own_builds.values(), files)) == list(files)[:3]


ORT_OFFERS = tuple(
    Offer(backend="ort-web", device=Device(variant=variant, options={"build": ("default", variant)}))
    for variant in ("wasm", "webgpu")
)
OWN_BUILDS = {"ort.wasm.min.mjs": b"", "ort.webgpu.min.mjs": b'register("webgpu",'}


@pytest.mark.parametrize(
    ("default", "tail", "build", "script"),
    [
        (b'register("webgpu",', ":webgpu", "default", "ort.min.mjs"),
        (b'register("webgpu",', ":webgpu,build=webgpu", "webgpu", "ort.webgpu.min.mjs"),
        (b"", ":wasm", "default", "ort.min.mjs"),
        (b"", ":wasm,build=wasm", "wasm", "ort.wasm.min.mjs"),
        (b"", ":webgpu", "webgpu", "ort.webgpu.min.mjs"),
        (None, ":wasm", "wasm", "ort.wasm.min.mjs"),
    ],
)
def test_the_dimension_build_names_the_script_that_is_sent(cache, default, tail, build, script):
    files = OWN_BUILDS | ({} if default is None else {"ort.min.mjs": default})
    cache.keep_build(LIBRARIES["ort-web"], files)
    spec, sent = Spec.parse(f"ort-web@{label_of(files)}{tail}"), []

    supplies = supply([spec], ORT_OFFERS, cache, lambda data: sent.append(data) or "digest")

    (target,) = Machine("id", "bench", Inventory(offers=ORT_OFFERS)).targets([spec], supplies)
    assert target.dimensions["build"] == build
    assert [zipfile.ZipFile(io.BytesIO(data)).namelist() for data in sent] == [[script]]
    assert Inventory(offers=ORT_OFFERS).setup(target).options == {"build": build}


def test_no_other_build_stands_in_for_a_default_one_that_is_asked_for(cache):
    cache.keep_build(LIBRARIES["ort-web"], files := OWN_BUILDS | {"ort.min.mjs": b""})
    spec = Spec.parse(f"ort-web@{label_of(files)}:webgpu,build=default")

    with pytest.raises(NotInVersion, match=r"the ort\.min\.mjs of ort-web .* has no webgpu"):
        supply([spec], ORT_OFFERS, cache, str)
