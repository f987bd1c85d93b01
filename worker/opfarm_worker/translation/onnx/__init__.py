"""WebNN graphs as ONNX models, for ONNX Runtime and its web build.

`model.translate` is the way in. Only that module, `schemas` and `precision` import the `onnx` package, which
is optional and takes over a second to load.
"""

from importlib.util import find_spec

from opfarm_worker.backend import Unavailable


def require_onnx() -> None:
    if not find_spec("onnx"):
        raise Unavailable('it needs the onnx package: pip install "opfarm[onnx]"')
