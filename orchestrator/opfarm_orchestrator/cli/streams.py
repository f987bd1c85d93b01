"""Standard output and error, made to behave alike on every system."""

import errno
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

from opfarm_suites.errors import OpfarmError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Outlet(io.FileIO):
    """A stream whose reader may leave, as `head` does. The command goes on, and ends with its own status."""

    _gone = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if not self._gone:
            try:
                return super().write(data)
            except OSError as error:
                self._gone = True
                # Windows calls a broken pipe EINVAL.
                if error.errno not in (errno.EPIPE, errno.EINVAL):
                    raise OpfarmError(f"cannot write the output: {error.strerror}") from None
        return memoryview(data).nbytes


def prepare() -> None:
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty():
        _allow_colors(stream)
        return stream
    buffer = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    # As reports are written. Windows would use its code page, in which `--json` is not JSON.
    encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
    return io.TextIOWrapper(buffer, encoding, stream.errors, newline="\n", line_buffering=True)


def _allow_colors(terminal: TextIO) -> None:
    """Windows' classic console shows escape sequences as text, until it is told otherwise."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt
        from ctypes import wintypes

        kernel = ctypes.WinDLL("kernel32")
        console, mode = wintypes.HANDLE(msvcrt.get_osfhandle(terminal.fileno())), wintypes.DWORD()
        if kernel.GetConsoleMode(console, ctypes.byref(mode)):
            kernel.SetConsoleMode(console, mode.value | 0x4)  # ENABLE_VIRTUAL_TERMINAL_PROCESSING
