"""Loading a provider's libraries, and learning why that failed."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

import onnxruntime  # type: ignore[import-untyped]

_STANDARD_ERROR = 2
_REASON = re.compile(
    r"(?<= with error: )[^\n\x1b]+"  # Linux's loader
    r'|Error loading "[^\n\x1b]+|LoadLibrary failed [^\n\x1b]+'  # Windows's
    r"|CUDA failure \d+: [^;\n]*[^;\s]"
)


@cache
def preload_nvidia() -> None:
    """pip puts CUDA and cuDNN where the system's loader does not look. ONNX Runtime can from 1.21."""
    if hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()


@contextmanager
def captured_log() -> Iterator[IO[bytes]]:
    """The runtime does not raise when a library is missing: its native code only writes to standard error."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(_STANDARD_ERROR)
        os.dup2(log.fileno(), _STANDARD_ERROR)
        try:
            yield log
        finally:
            os.dup2(original, _STANDARD_ERROR)
            os.close(original)


def reason(error: Exception, log: IO[bytes]) -> str | None:
    """What the system's loader or the driver said, if either did."""
    log.seek(0)
    logged = log.read().replace(b"\0", b"").decode(errors="replace")  # On Windows it may be UTF-16.
    found = _REASON.search(f"{error}\n{logged}")
    return found[0].strip()[:300] if found else None
