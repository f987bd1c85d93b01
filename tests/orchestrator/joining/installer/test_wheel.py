import base64
import csv
import hashlib
import io
import time
import tomllib
import zipfile
from importlib.metadata import PathDistribution, distribution

from opfarm_orchestrator.joining.installer.wheel import own_wheel
from tests.support.needs import ROOT


def test_the_wheel_holds_every_package_with_its_data_and_a_true_record():
    archive = zipfile.ZipFile(io.BytesIO(own_wheel().content))
    names = set(archive.namelist())
    ours = distribution("opfarm")
    info = f"opfarm-{ours.version}.dist-info"

    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    packages = {path.partition("/")[2] for path in build["targets"]["wheel"]["packages"]}
    assert {name.partition("/")[0] for name in names} == {*packages, info}
    assert {"opfarm_worker/backends/wasmtime/simd.wasm", "opfarm_results/store/runs.sql"} <= names
    assert not any(name.endswith((".pyc", ".pth")) for name in names)

    packed = PathDistribution(zipfile.Path(archive, f"{info}/"))
    assert packed.requires == ours.requires
    assert packed.entry_points.names == {"opfarm"}
    record = {path: digest for path, digest, _ in csv.reader(packed.read_text("RECORD").splitlines())}
    assert record.keys() == names
    for name in names - {f"{info}/RECORD"}:
        digest = base64.urlsafe_b64decode(record[name].removeprefix("sha256=") + "=")
        assert digest == hashlib.sha256(archive.read(name)).digest()


def test_the_wheel_does_not_depend_on_when_it_is_built(monkeypatch):
    first = own_wheel()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert own_wheel() == first
