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
    fallback: bool = False
    """The browser itself says that this is no real GPU."""


class Facts(Record):
    browser: Text
    version: Text
    apis: dict[Api, Engine]
    """Those that work."""

    @property
    def title(self) -> str:
        return f"{self.browser} {self.version}"

    def dimensions(self, api: Api) -> dict[str, str]:
        engine = self.apis[api]
        dimensions = {"browser": self.browser, "browser_version": self.version, "api": api.partition("-")[0]}
        if engine.gpu:
            dimensions["gpu"] = engine.gpu
        if engine.fallback or _SOFTWARE.search(engine.gpu):
            dimensions["software"] = "true"
        return dimensions
