import io
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from opfarm_orchestrator.libraries import contents
from opfarm_orchestrator.triage.reporter import page_targets
from tests.orchestrator.triage.bench import Bench
from tests.support import browsers, needs
from tests.support.homes import LIBRARY_CACHE, Home, install_plugin
from tests.support.verdicts import PATIENCE, verdict


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("bench") / "user")
    install_plugin(home.plugins, "unsteady", "tests.support.backends.unsteady:BACKEND")
    install_plugin(home.plugins, "fusing", "tests.support.backends.fusing:BACKEND")
    install_plugin(home.plugins, "lurking", "tests.support.backends.lurking:BACKEND")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in home.env.items():
            patch.setenv(name, value)
        patch.syspath_prepend(home.plugins)
        with closing(Bench(home)) as bench:
            yield bench


@pytest.fixture(scope="module")
def target_of(tmp_path_factory):
    needs.program("npm", package="npm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPFARM_LIBRARY_CACHE", str(LIBRARY_CACHE))
        yield lambda spec: page_targets(tmp_path_factory.mktemp("home"), [spec], [])[0][0]


@pytest.fixture(scope="module")
def browser():
    path, flags = browsers.chromium()["OPFARM_BROWSER"], browsers.SWIFTSHADER.split()
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-webgpu", *flags])
        with closing(launched):
            yield launched


@pytest.fixture
def saved(tmp_path):
    def save(html):
        (file := tmp_path / f"{len(list(tmp_path.iterdir()))}.html").write_text(html)
        return file.as_uri()

    return save


@pytest.fixture
def phone(browser):
    with closing(browser.new_context(offline=True, **browsers.PHONE)) as context:
        yield context.new_page()


@pytest.fixture
def opened(phone, saved):
    def open_text(html):
        phone.goto(saved(html), timeout=PATIENCE)
        verdict(phone)
        return phone

    return open_text


@pytest.fixture(scope="module")
def device(target_of):
    """tfjs, in which `tf.sqrt` is a function with this body."""
    target = target_of("tfjs:cpu")
    with zipfile.ZipFile(io.BytesIO(target.library)) as archive:
        library = archive.read("tf.min.js")

    def planted(body):
        patch = f"\n;globalThis.tf = {{ ...tf, sqrt() {{ {body} }} }};"
        return replace(target, library=contents.pack({"tf.min.js": library + patch.encode()}))

    return planted
