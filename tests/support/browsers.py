"""Real browsers for tests: the settings that choose one, for an environment, and what happens to a phone."""

import json
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from tests.support import needs
from tests.support.homes import eventually

SWIFTSHADER = "--use-angle=swiftshader --use-webgpu-adapter=swiftshader"
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
HIDING = """window.setHidden = (value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
"""Playwright keeps every page visible, so this script tells one what a phone would."""
_WEBNN_PACKAGE = "@sparticuz/chromium@147.0.2"
_UNBROTLI = "process.stdin.pipe(require('zlib').createBrotliDecompress()).pipe(process.stdout)"


def chromium():
    """The system's, with WebGL and WebGPU on SwiftShader whatever GPU the machine has."""
    path = needs.program("chromium", "chromium-browser", "google-chrome", package="chromium")
    return {"OPFARM_BROWSER": path, "OPFARM_BROWSER_ARGS": SWIFTSHADER}


def chromium_with_webnn():
    """Debian builds Chromium without WebNN's engines. This build has them, and is fetched once."""
    folder = platformdirs.user_cache_path("opfarm-tests", ensure_exists=True) / "chromium-147.0.2"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _unpack(Path(scratch)).rename(folder)
    return {"OPFARM_BROWSER": str(folder / "chromium"), "OPFARM_BROWSER_ARGS": SWIFTSHADER}


def assert_follows_dark_mode(page):
    """The page and its notice are dark on light, and then light on dark."""

    def brightness(selector, name):
        colour = page.locator(selector).evaluate(f"element => getComputedStyle(element).{name}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for ground, text in (("html", "h1"), (".notice", ".headline")):
            lead = brightness(text, "color") - brightness(ground, "backgroundColor")
            assert (lead if scheme == "dark" else -lead) > 100, (scheme, ground)


class MortalTab:
    """A tab that can be reloaded after its process has died, which Playwright's own pages cannot."""

    def __init__(self, browser, url):
        self._line = browser.new_browser_cdp_session()
        self._target = self._line.send("Target.createTarget", {"url": url})
        self._session = self._line.send("Target.attachToTarget", self._target)
        self._heard = []
        self._sent = 0
        self._line.on(
            "Target.receivedMessageFromTarget", lambda e: self._heard.append(json.loads(e["message"]))
        )
        self._send("Inspector.enable")
        self._send("Page.enable")

    def evaluate(self, expression):
        number = self._send("Runtime.evaluate", expression=expression, returnByValue=True)
        return (
            self._await(lambda message: message.get("id") == number)
            .get("result", {})
            .get("result", {})
            .get("value")
        )

    def reload(self):
        self._send("Page.reload")
        self._await(lambda message: message.get("method") == "Page.frameNavigated")

    def crash(self):
        self._send("Page.crash")
        self._await(lambda message: message.get("method") == "Inspector.targetCrashed")

    def await_log(self, words, after):
        """Evaluates `after`, and waits for the words on the console, as a page's last before it freezes."""
        self._send("Runtime.enable")
        self._send("Runtime.evaluate", expression=after)
        self._await(lambda message: f'"value": "{words}"' in json.dumps(message))

    def close(self):
        self._line.send("Target.closeTarget", self._target)

    def _send(self, method, **params):
        self._heard.clear()
        self._sent += 1
        message = json.dumps({"id": self._sent, "method": method, "params": params})
        self._line.send("Target.sendMessageToTarget", {**self._session, "message": message})
        return self._sent

    def _await(self, fits):
        def heard():
            self._line.send("Browser.getVersion")  # Playwright hands events over only during a call.
            return next(filter(fits, self._heard), None)

        return eventually(heard, "word from the tab")


def _unpack(scratch):
    npm, node = needs.program("npm", package="npm"), needs.program("node", package="nodejs")
    if subprocess.run([npm, "pack", _WEBNN_PACKAGE], cwd=scratch, capture_output=True).returncode:
        needs.lacks(f"{_WEBNN_PACKAGE} from npm")
    (browser := scratch / "browser").mkdir()
    with tarfile.open(next(scratch.glob("*.tgz"))) as package:
        for name in ("chromium", "swiftshader.tar"):
            packed = package.extractfile(f"package/bin/{name}.br").read()
            with (browser / name).open("wb") as file:
                subprocess.run([node, "-e", _UNBROTLI], input=packed, stdout=file, check=True)
    with tarfile.open(browser / "swiftshader.tar") as libraries:
        for member in filter(tarfile.TarInfo.isfile, libraries):
            (browser / Path(member.name).name).write_bytes(libraries.extractfile(member).read())
    (browser / "chromium").chmod(0o755)
    return browser
