"""Makes a backend out of a translation, a JavaScript module and a list of variants.

    BACKEND = BrowserBackend(
        script=Path(__file__).with_name("mine.js"),
        variants=(Variant("cpu", Api.JAVASCRIPT), Variant("webgl", Api.WEBGL)),
        translate=translate,  # (graph, inputs, setup) -> Program, or raises Unsupported
        flags=True,
    )

The script is an ES module, loaded into a new iframe before each job. It may import the `.js` files
beside it. `page/frame.js` calls it like this:

    export async function open({ variant, version, options, flags, library, files, loadScript,
                                 Unsupported, Unavailable }) {
      await loadScript(`${library}dist/mine.min.js`);  // `library`: the URL of Setup.library's root
      return async function run(calls, tensors) {      // `files`: the names in that zip
        return { y: { dtype: "float32", shape: [2], data: new Float32Array(2) } };
      };
    }

`calls` is `Program.calls`. NaN and the infinities arrive as numbers, and integers past 2^53 as BigInts.
`tensors` and the result map names to `{dtype, shape, data}`: numpy's name for the type, and a typed array
with a buffer of its own (Uint16Array for float16, Uint8Array for bool, any bytes for the result).

Throw `new Unsupported(why)` for what the library lacks, and `new Unavailable(why)` for what blames nobody,
such as an unknown flag. Any other exception in `run` is a crash of that case, and so is losing a WebGL
context that `open` left alive, a WebGPU device, or the tab. Console errors go to the child's stderr.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opfarm_worker.backend import Device, Session, Setup, Unavailable
from opfarm_worker.backends.browser import guests, installs, probe
from opfarm_worker.backends.browser.facts import Api, Facts
from opfarm_worker.backends.browser.guest_window import GuestWindow
from opfarm_worker.backends.browser.guests import Guest
from opfarm_worker.backends.browser.installs import Install
from opfarm_worker.backends.browser.session import BrowserSession, Program, Translate
from opfarm_worker.backends.browser.site import Site
from opfarm_worker.backends.browser.tab import Tab
from opfarm_worker.protocol.spec import Spec

__all__ = ["Api", "BrowserBackend", "Program", "Variant"]


@dataclass(frozen=True)
class Variant:
    name: str
    needs: Api
    usual: bool = True
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """As `Device.options`."""


@dataclass(frozen=True)
class BrowserBackend:
    script: Path
    variants: tuple[Variant, ...]
    translate: Translate
    flags: bool = False
    """Whether a spec's other options go to the library, as flags."""
    advice: str = ""
    """What to install where browsers start but none can run any variant."""

    def devices(self) -> list[Device]:
        """One for each browser or guest, and each variant that works there."""
        found, broken = probe.browsers()
        if devices := [device for device, _, _ in self._offers(found)]:
            return [device.model_copy(update={"lacking": broken}) for device in devices]
        lacking = " or ".join(dict.fromkeys(variant.needs for variant in self.variants))
        troubles = [
            *broken.values(),
            *(f"{facts.title} has no working {lacking}" for facts in found.values()),
        ]
        advice = self.advice if found else installs.ADVICE
        raise Unavailable(f"{'; '.join(troubles) or 'no browser was found'}. {advice}".strip())

    def open(self, setup: Setup) -> Session:
        for device, variant, browser in self._offers(probe.browsers()[0]):
            if device.same_as(setup.device):
                site = Site(self.script, setup.library)
                title = str(
                    Spec(self.script.stem.replace("_", "-"), setup.version, variant.name, setup.flags)
                )
                window = (
                    GuestWindow(browser, site, title) if isinstance(browser, Guest) else Tab(browser, site)
                )
                return BrowserSession(site, window, setup, variant.needs, self.translate)
        raise Unavailable("the browser has gone, or its version or its renderer has changed")

    def _offers(self, found: Mapping[Install, Facts]) -> Iterator[tuple[Device, Variant, Install | Guest]]:
        browsers: list[tuple[Install | Guest, Facts]] = [*found.items()]
        browsers += ((guest, guest.facts) for guest in guests.present())
        for browser, facts in browsers:
            for variant in self.variants:
                if variant.needs in facts.apis:
                    device = Device(
                        variant=variant.name,
                        key=browser.key,
                        name=browser.name,
                        dimensions=browser.dimensions | facts.dimensions(variant.needs),
                        options=dict(variant.options),
                        flags=self.flags,
                        usual=variant.usual,
                    )
                    yield device, variant, browser
