"""The real uv, with a folder of wheels as its index."""

import hashlib
import io
import os
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from packaging.tags import sys_tags

from opfarm_suites.errors import OpfarmError
from opfarm_worker.environments.installer import Installer
from opfarm_worker.environments.requirements import Unfit, packages_in
from opfarm_worker.process.requests import Survey
from opfarm_worker.process.supervisor import Child
from opfarm_worker.protocol.environments import Environment, Wheel
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.service.environment_survey import Excluded, survey_environment
from tests.support.tiny_wheels import EXAMPLE, plugin, release, wheel

ELSEWHERE = "cp39-cp39-solaris_sparc"
WORDY = EXAMPLE.replace("np.__version__", "'1' * 2**20")
RELEASE = Environment(runtime="wasmtime", version="1.2.3")


@pytest.fixture
def install(tmp_path):
    """Gives the versions of what was installed, by name."""
    scratch = tmp_path / "a home, with spaces"
    scratch.mkdir()

    def install(*wheels, environment=None, runtime=""):
        blobs = {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in wheels}
        wheels = [Wheel(name=path.name, digest=digest) for digest, path in blobs.items()]
        install.environment = environment or Environment(runtime=runtime, wheels=wheels)
        installer = Installer(
            install.environment, lambda digest, to: to.write_bytes(blobs[digest].read_bytes()), print, bool
        )
        installer.install(install.folder, scratch)
        return {package.name: package.version for package in packages_in(install.folder)}

    install.folder = scratch / "packages"
    install.survey = lambda *only: survey_environment(install.environment, install.folder, only, bool)
    return install


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        del os.environ["UV_OFFLINE"], os.environ["PIP_NO_INDEX"], os.environ["PIP_FIND_LINKS"]
        os.environ["NO_PROXY"] = "127.0.0.1"
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_release_brings_only_what_the_worker_lacks(index, install):
    needs = ["numpy>=1", "helper<3", "elsewhere; os_name == 'other'", "optional; extra == 'all'"]
    for version in ("1.2.3", "1.2.4"):
        wheel(index, "wasmtime", version, requires=needs)
    for version in ("2", "3"):
        wheel(index, "helper", version, requires=["opfarm", "deeper"])
    wheel(index, "deeper")
    wheel(index, "opfarm", "99")

    assert install(environment=RELEASE) == {"wasmtime": "1.2.3", "helper": "2", "deeper": "1.0"}


@pytest.mark.parametrize("package", ["wasmtime", "helper"])
def test_nothing_is_built_from_source(index, install, tmp_path, package):
    ran = tmp_path / "ran"
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "hook"\nbackend-path = ["."]\n',
        "hook.py": f"open({str(ran)!r}, 'w')",
    }
    with tarfile.open(index / f"{package}-1.2.3.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{package}-1.2.3/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    if package == "helper":
        wheel(index, "wasmtime", "1.2.3", requires=["helper"])

    with pytest.raises(OpfarmError, match="no usable wheels"):
        install(environment=RELEASE)
    assert not ran.exists()


@pytest.mark.parametrize("needed", ["helper", "numpy"])
def test_a_dependency_comes_from_no_url(index, install, tmp_path, needed):
    wheel(index, "wasmtime", "1.2.3", requires=[f"{needed} @ {wheel(tmp_path, needed).as_uri()}"])

    with pytest.raises(OpfarmError, match=f"needs {needed} from a URL"):
        install(environment=RELEASE)


def test_a_dependency_may_not_hide_what_opfarm_needs(index, install, tmp_path):
    wheel(index, "numpy", "1.26")

    with pytest.raises(OpfarmError, match=r"numpy>=2\.1"):
        install(plugin(tmp_path, requires=["numpy<2"]))


def test_a_plugin_for_a_later_opfarm_gets_none_from_the_index(index, install, tmp_path):
    wheel(index, "opfarm", "99")

    with pytest.raises(OpfarmError, match="needs opfarm>=99, and this worker has opfarm"):
        install(plugin(tmp_path, requires=["opfarm>=99"]))


def test_a_version_that_does_not_exist_fails_with_the_installers_reason(index, install):
    wheel(index, "wasmtime", "1.2.4")

    with pytest.raises(OpfarmError, match=r"no version of wasmtime==1\.2\.3") as raised:
        install(environment=RELEASE)
    assert not isinstance(raised.value, Unfit)


@pytest.mark.parametrize("options", [{"tag": ELSEWHERE}, {"metadata": "Requires-Python: <3\n"}])
@pytest.mark.parametrize("uploaded", [False, True])
def test_a_wheel_for_another_machine_is_unfit(index, install, options, uploaded):
    path = wheel(index, "wasmtime", "1.2.3", **options)

    with pytest.raises(Unfit):
        install(path) if uploaded else install(environment=RELEASE)


def test_of_wheels_for_several_platforms_the_best_is_taken(install, tmp_path):
    tags = {"elsewhere": ELSEWHERE, "anywhere": "py3-none-any", "here": str(next(sys_tags()))}

    install(*(wheel(tmp_path, "tiny", files={"tiny.py": text}, tag=tag) for text, tag in tags.items()))

    assert (install.folder / "tiny.py").read_text() == "here"


def test_a_folder_with_an_old_wheel_beside_the_new_is_not_guessed_at(install, tmp_path):
    with pytest.raises(OpfarmError, match=r"tiny in several versions: 1\.0, 1\.1"):
        install(wheel(tmp_path, "tiny", "1.0"), wheel(tmp_path, "tiny", "1.1"))


def test_a_wheel_must_have_its_hash(tmp_path):
    environment = Environment(wheels=[Wheel(name="tiny-1-py3-none-any.whl", digest="0" * 64)])

    with pytest.raises(OpfarmError, match="does not have the hash"):
        Installer(environment, lambda _, to: to.write_bytes(b"other"), print, bool).install(
            tmp_path / "packages", tmp_path
        )


@pytest.mark.parametrize("setting", ["pip.conf", "PIP_INDEX_URL", "uv.toml", "UV_DEFAULT_INDEX"])
def test_the_index_is_the_owners_whichever_program_was_told(install, tmp_path, setting):
    for version, folder in (("1.2.3+own", "own"), ("1.2.3+pips", "pips")):
        wheel(tmp_path / folder / "wasmtime", "wasmtime", version)
    file = tmp_path / setting
    with served(tmp_path) as address:
        url = f"http://{address}/own/"
        if "uv" in setting.lower():
            os.environ["PIP_INDEX_URL"] = f"http://{address}/pips/"
        if setting == "pip.conf":
            file.write_text(f"[global]\nindex-url = http://{address}/pips/\n[install]\nindex_url = {url}\n")
            os.environ["PIP_CONFIG_FILE"] = str(file)
        elif setting == "uv.toml":
            file.write_text(f'[[index]]\nurl = "{url}"\ndefault = true\n')
            os.environ["UV_CONFIG_FILE"] = str(file)
        else:
            os.environ[setting] = url

        assert install(environment=RELEASE) == {"wasmtime": "1.2.3+own"}


def test_a_reason_holds_no_credentials_of_the_index(install, tmp_path):
    with served(tmp_path) as address:
        os.environ.update(
            PIP_NO_INDEX="1", PIP_FIND_LINKS=f"http://sesame:secret@{address}/secret/gone?token=secret"
        )

        with pytest.raises(OpfarmError, match=address) as raised:
            install(environment=RELEASE)
    assert "secret" not in str(raised.value)
    assert "sesame" not in str(raised.value)


def test_a_password_that_spoils_the_url_is_not_told_either(install):
    os.environ.update(UV_INDEX_URL="http://sesame:sec/ret@127.0.0.1:1/simple")

    with pytest.raises(OpfarmError, match="invalid") as raised:
        install(environment=RELEASE)
    assert "sesame" not in str(raised.value)
    assert "sec/" not in str(raised.value)


@pytest.mark.parametrize(
    ("files", "backends", "reason"),
    [
        ({"tiny.py": "import absent"}, {"tiny": "tiny:BACKEND"}, "No module named 'absent'"),
        ({"tiny.py": "import os; os._exit(7)"}, {"tiny": "tiny:BACKEND"}, "exited with status 7"),
        ({"tiny.py": EXAMPLE}, {"numpy": "tiny:BACKEND"}, "the name of a built-in one: numpy"),
        ({"tiny.py": WORDY}, {"tiny": "tiny:BACKEND"}, "over the limit of 128 KiB"),
        ({"tiny.py": EXAMPLE}, None, "names no backend"),
        ({}, {"tiny": "opfarm_worker.backends.numpy:BACKEND"}, "came from .* and not from"),
    ],
)
def test_a_plugin_that_cannot_run_has_failed(install, tmp_path, files, backends, reason):
    install(wheel(tmp_path, "tiny", files=files, backends=backends))

    with pytest.raises(OpfarmError, match=reason):
        install.survey()


def test_a_plugin_that_finds_no_device_is_only_unavailable(install, tmp_path):
    absent = "from opfarm_worker.backend import Unavailable\ndef devices(): raise Unavailable('no NPU')"
    install(plugin(tmp_path, f"{EXAMPLE}\n{absent}\nBACKEND.devices = devices"))

    surveyed = install.survey()

    assert (surveyed.state, surveyed.offers, surveyed.unavailable) == ("ready", (), {"tiny": "no NPU"})


def test_a_worker_that_is_limited_to_other_backends_does_not_import_a_plugin(install, tmp_path):
    install(plugin(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')"))

    with pytest.raises(Excluded, match="limited it to wgpu"):
        install.survey(Spec("wgpu"))
    assert not (tmp_path / "ran").exists()


def test_the_workers_own_library_never_passes_for_a_build(install, tmp_path):
    install(wheel(tmp_path, "wasmtime", files={"wasmtime/notes.txt": ""}), runtime="wasmtime")

    with pytest.raises(OpfarmError, match=r"wasmtime came from .* and not from"):
        install.survey()


def test_a_library_that_says_it_is_another_version_is_refused(index, install):
    release(index, "onnxruntime", "1.2.3")
    install(environment=Environment(runtime="onnxruntime", version="1.2.3"))

    with pytest.raises(OpfarmError, match=r"says that it is version 1\.\d\d"):
        install.survey()


def test_other_children_do_not_see_an_environment(install, tmp_path):
    install(plugin(tmp_path))
    assert [offer.plugin_version for offer in install.survey().offers] == ["1.0"]

    child = Child()
    try:
        assert "unknown backend" in child.ask(Survey(backend="tiny"), 120).detail
    finally:
        child.kill()
