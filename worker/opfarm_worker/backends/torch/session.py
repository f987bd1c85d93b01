"""One target: a device of PyTorch, which executes each case's source as a repro script would."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array, DType
from opfarm_worker.backend import Outputs, Setup, Unavailable, Unsupported
from opfarm_worker.backends.torch.repro import placements, preamble
from opfarm_worker.translation.torch.graph import translate

_REFUSAL = re.compile(
    r"not implemented for|is (not|only) supported|does(n't| not) support"
    r"|Expected more than 1 |needs to be greater|^ZeroDivisionError"
)
"""Not every refusal of a type, a shape or a divisor is a NotImplementedError."""


class TorchSession:
    def __init__(self, setup: Setup) -> None:
        self._names: dict[str, Any] = {"np": np, "inf": math.inf, "nan": math.nan}
        exec(preamble(setup.device.variant, setup.options), self._names)
        self._compiles = setup.options.get("compile") == "true"
        if self._compiles:
            self._require_compiler()

    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        function = translate(graph)
        self._require_overflow(graph)
        exec("\n".join(function.lines), self._names)
        try:
            results = self._execute(graph, inputs, compile=self._compiles)
        except Exception:
            if self._compiles:
                # The compiler wraps a refusal in errors of its own. It is to blame unless eager mode refuses.
                self._execute(graph, inputs, compile=False)
            raise
        return Outputs(dict(zip(graph.outputs, results, strict=True)), decomposed=function.decomposed)

    def reset(self) -> None:
        """Nothing is kept: each case replaces the function before it, and what was compiled of that."""

    def close(self) -> None:
        self._names.clear()

    def _execute(self, graph: Graph, inputs: Mapping[str, Array], *, compile: bool) -> list[Array]:
        arrays = [inputs[name] for name in graph.inputs]
        try:
            results: list[Array] = self._names["run"](
                self._names["graph"], arrays, placements(graph), compile
            )
        except Exception as error:
            if not compile and (isinstance(error, NotImplementedError) or _REFUSAL.search(str(error))):
                raise Unsupported(_first_line(error)) from None
            raise
        return results

    def _require_overflow(self, graph: Graph) -> None:
        """Newer versions saturate float8_e4m3fn by design, and then have no conversion that does not."""
        unsaturated = (step for step in graph.steps if step.options.get("saturate") is False)
        if any(graph.types[step.outputs[0]].dtype is DType.FLOAT8_E4M3FN for step in unsaturated):
            torch = self._names["torch"]
            if not torch.tensor(1e6).to(torch.float8_e4m3fn).float().isnan():
                raise Unsupported(f"torch {torch.__version__} always saturates float8_e4m3fn")

    def _require_compiler(self) -> None:
        """Otherwise a machine without a C++ compiler or Triton would have a crash for every case."""
        try:
            self._names["run"](lambda x: [x + x], [np.ones(2, np.float32)])
        except Exception as error:
            raise Unavailable(f"torch.compile does not work here: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
