"""One target: a platform of JAX, which executes each case's source as a repro script would."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Outputs, Setup, Unsupported
from opfarm_worker.backends.jax.repro import preamble
from opfarm_worker.translation.jax.graph import needs_x64, translate


class JaxSession:
    def __init__(self, setup: Setup) -> None:
        self._names: dict[str, Any] = {"np": np, "inf": math.inf, "nan": math.nan}
        exec(preamble(setup.device.variant, setup.options), self._names)
        self._jax = self._names["jax"]
        self._jax.devices(setup.device.variant)  # A device that does not start must not crash every case.
        # Many cases differ only in their values, and JAX compiles again for each new function object.
        self._defined = cache(self._define)

    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        function = translate(graph)
        defined, arrays = self._defined("\n".join(function.lines)), [inputs[name] for name in graph.inputs]
        try:
            results = self._names["run"](defined, arrays, needs_x64(graph, function))
        except NotImplementedError as error:
            raise Unsupported(str(error).partition("\n")[0]) from None
        except self._jax.errors.JaxRuntimeError as error:
            # XLA's status code reaches Python only as the start of the message.
            code, _, cause = str(error).partition("\n")[0].partition(": ")
            if kind := {"UNIMPLEMENTED": Unsupported, "RESOURCE_EXHAUSTED": MemoryError}.get(code):
                raise kind(cause) from None
            raise
        return Outputs(dict(zip(graph.outputs, results, strict=True)), decomposed=function.decomposed)

    def reset(self) -> None:
        """JAX keeps a program for each shape that it has met. This limits them to those of one job."""
        self._defined.cache_clear()
        self._jax.clear_caches()

    def close(self) -> None:
        self.reset()

    def _define(self, source: str) -> object:
        exec(source, self._names)
        return self._names.pop("graph")
