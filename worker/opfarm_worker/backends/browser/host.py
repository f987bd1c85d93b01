"""Runs a `PageBackend` in this machine's browsers and in those of its guests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opfarm_worker.backend import Device, Session, Setup, Unavailable
from opfarm_worker.backends.browser import inspection, installs
from opfarm_worker.backends.browser.guest_window import GuestWindow
from opfarm_worker.backends.browser.installs import Install
from opfarm_worker.backends.browser.session import BrowserSession
from opfarm_worker.backends.browser.tab import Tab
from opfarm_worker.browser import guests
from opfarm_worker.browser.backend import PageBackend, Variant
from opfarm_worker.browser.facts import Facts
from opfarm_worker.browser.guests import Guest
from opfarm_worker.browser.site import Site
from opfarm_worker.protocol.spec import Spec


@dataclass(frozen=True)
class BrowserBackend(PageBackend):
    advice: str = ""
    """What to install where browsers start but none can run any variant."""

    def devices(self) -> list[Device]:
        """One for each browser or guest, and each variant that works there."""
        self.require_packages()
        found, broken = inspection.browsers()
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
        for device, variant, browser in self._offers(inspection.browsers()[0]):
            if device.same_as(setup.device):
                site = Site(self.script, setup.library)
                title = str(
                    Spec(self.script.stem.replace("_", "-"), setup.version, variant.name or None, setup.flags)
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
                        onnx=self.onnx,
                        kernels="shader" if self.shaders else None,
                        usual=variant.usual and not facts.may_lack(variant.needs),
                    )
                    yield device, variant, browser
