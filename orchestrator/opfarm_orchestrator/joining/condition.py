"""Finds this worker's condition: its Python, and the warnings and errors that it has logged."""

import logging
import platform
import shlex
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec

from opfarm_orchestrator.access.conditions import MAX_ERRORS, MAX_TEXT, Condition, LoggedError
from opfarm_worker.machine.version import measuring_version


class RecentErrors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.errors: tuple[LoggedError, ...] = ()

    def emit(self, record: logging.LogRecord) -> None:
        cause = getattr(record, "cause", record.exc_info and record.exc_info[1])
        subject = getattr(record, "target", getattr(record, "environment", None))
        # The end of a traceback says more than its start.
        parts = (record.getMessage(), subject, cause and str(cause)[-MAX_TEXT // 2 :])
        text = ": ".join(part for part in parts if part).encode(errors="replace").decode()[:MAX_TEXT]
        others = (error for error in self.errors if error.text != text)
        self.errors = tuple(deque((*others, LoggedError(time=datetime.now(UTC), text=text)), MAX_ERRORS))


@contextmanager
def recent_errors() -> Iterator[RecentErrors]:
    logger, handler = logging.getLogger("opfarm_worker"), RecentErrors()
    logger.addHandler(handler)
    try:
        yield handler
    finally:
        logger.removeHandler(handler)


def own_condition() -> Condition:
    if sys.platform == "win32":
        python = "& '{}'".format(sys.executable.replace("'", "''"))
    else:
        python = shlex.quote(sys.executable)
    return Condition(
        version=measuring_version(),
        python=sys.executable,
        python_version=platform.python_version(),
        pip=f"{python} -m {'pip' if find_spec('pip') else 'uv pip'}",
    )
