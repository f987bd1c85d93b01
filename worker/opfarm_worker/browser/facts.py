"""What a page has found out about its browser. `page/apis.js` does the finding."""

import re
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from opfarm_suites.record import Record

Text = Annotated[str, Field(max_length=200, pattern=r"^\P{C}*$")]

_SOFTWARE = re.compile(r"swiftshader|llvmpipe|lavapipe|softpipe|basic render|software|\bwarp\b", re.I)


class Api(StrEnum):
    JAVASCRIPT = "javascript"
    WASM = "wasm"
    WEBGL = "webgl"
    WEBGPU = "webgpu"
    WEBNN_CPU = "webnn-cpu"
    WEBNN_GPU = "webnn-gpu"
    WEBNN_NPU = "webnn-npu"


class Engine(Record):
    """What computes behind one API."""

    gpu: Text = ""
    """The renderer. Firefox hides that of WebGPU."""
    driver: Text = ""
    """That of WebGPU's adapter. Only Chromium, Chrome and Edge tell it, and not as guests."""
    fallback: bool = False
    """The browser itself says that this is no real GPU."""
    unconfirmed: bool = False
    """The browser took the wish for this device, and does not say whether the work runs there."""


class Facts(Record):
    browser: Text
    version: Text
    """Firefox tells only its major version."""
    apis: dict[Api, Engine]
    """Those that work."""

    @property
    def title(self) -> str:
        return f"{self.browser} {self.version}"

    def may_lack(self, api: Api) -> bool:
        """A page can see that there is a GPU, but has no sign of an NPU."""
        return api is Api.WEBNN_NPU and self.apis[api].unconfirmed

    def dimensions(self, api: Api) -> dict[str, str]:
        engine = self.apis[api]
        dimensions = {"browser": self.browser, "browser_version": self.version, "api": api.partition("-")[0]}
        if engine.gpu:
            dimensions["gpu"] = engine.gpu
        if engine.driver:
            dimensions["driver"] = engine.driver
        if engine.unconfirmed:
            dimensions["unconfirmed"] = "true"
        if engine.fallback or _SOFTWARE.search(engine.gpu):
            dimensions["software"] = "true"
        return dimensions
