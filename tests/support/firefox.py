"""Debian's Firefox, which Playwright cannot drive, by way of its own protocol, Marionette."""

import json
import os
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from importlib.resources import files

import psutil

from tests.support import needs
from tests.support.homes import eventually

# opfarm's own preferences leave it no name resolution. These end what would still try.
_PREFERENCES = {
    "marionette.port": 0,
    "app.update.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "security.OCSP.enabled": 0,
    "security.certerrors.mitm.priming.enabled": False,
    "toolkit.telemetry.server": "",
}


class Firefox:
    """One tab. It does not accept bad certificates by itself."""

    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._read()
        self.send("NewSession", acceptInsecureCerts=False)

    def send(self, command, **parameters):
        body = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(body), body))
        self._stream.flush()
        _, _, error, result = self._read()
        if error:
            raise RuntimeError(f"{error['error']}: {error['message']}")
        return result.get("value", result)

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r})?.innerText ?? ''")

    def click(self, expression):
        self.send("ElementClick", id=self._element(expression))

    def type(self, expression, text):
        self.send("ElementSendKeys", id=self._element(expression), text=text)

    def accept_the_risk(self):
        """Clicks through the warning about a certificate. Its last button is disabled for a while."""
        card = "document.querySelector('net-error-card')?.shadowRoot"
        for button in ("#advanced-button", "#exception-button:not([disabled])"):
            self.click(f"{card}?.querySelector({button!r})")

    def close(self):
        self._stream.close()

    def _element(self, expression):
        (element,) = eventually(lambda: self.evaluate(expression), expression).values()
        return element

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def launched(profile):
    """`profile` is a new folder."""
    program = needs.program("firefox-esr", "firefox", package="firefox-esr")
    profile.mkdir()
    own = (files("opfarm_worker.backends.browser") / "firefox-prefs.js").read_text()
    more = "".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _PREFERENCES.items())
    (profile / "user.js").write_text(own + more)
    process = subprocess.Popen(
        [program, "--headless", "--no-remote", "--marionette", "--profile", profile],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"},
    )
    try:
        file = profile / "MarionetteActivePort"
        port = eventually(lambda: file.exists() and file.read_text(), "Firefox to start")
        with socket.create_connection(("127.0.0.1", int(port)), 240) as line, closing(Firefox(line)) as tab:
            yield tab
    finally:
        for each in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.kill()
        process.wait()
