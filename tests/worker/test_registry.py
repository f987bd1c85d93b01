import subprocess
import sys
from pkgutil import resolve_name

import pytest

from opfarm_worker import registry
from opfarm_worker.browser.backend import PageBackend


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_a_manifest_says_what_its_backend_is(name):
    manifest = registry.BUILT_IN[name]

    assert isinstance(registry.load(name), PageBackend) is manifest.in_browser
    assert manifest.in_browser or callable(resolve_name(manifest.repro))


def test_knowing_the_backends_imports_none():
    script = (
        "import sys; from opfarm_worker import registry; registry.names();"
        "print(*registry.IN_BROWSER, any(name.startswith('opfarm_worker.backends') for name in sys.modules))"
    )

    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert printed.stdout.split() == ["ort-web", "tfjs", "webgpu", "webnn", "False"]
