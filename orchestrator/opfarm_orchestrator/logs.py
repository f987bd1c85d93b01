"""Structured logs: a JSON object per line for a collector, or the same fields as text for a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from opfarm_results.text import printable

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
NOTES = "opfarm_orchestrator.notes"
"""The logger of what a command tells its user in plain sentences, and the Python client logs."""
_OURS = ("opfarm_orchestrator", "opfarm_results", "opfarm_worker")


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC)
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        level = record.levelname.lower()
        if self._as_json:
            head = {
                "time": when.isoformat(timespec="milliseconds"),
                "level": level,
                "event": record.getMessage(),
            }
            return json.dumps(head | fields | ({"traceback": trace} if trace else {}), default=str)
        pairs = "".join(f" {key}={json.dumps(value, default=str)}" for key, value in fields.items())
        line = printable(f"{when.astimezone():%H:%M:%S} {level}: {record.getMessage()}{pairs}")
        return f"{line}\n{printable(trace, lines=True)}" if trace else line


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def configure(*, service: bool) -> None:
    """A service logs what it does, as JSON unless a person is watching. A command logs only errors."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(as_json=service and not sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.captureWarnings(service)  # or a library's warning would break the stream of JSON
    for name in (*_OURS, "py.warnings"):
        logging.getLogger(name).setLevel(logging.INFO if service else logging.ERROR)
    notes, plain = logging.getLogger(NOTES), logging.StreamHandler()
    plain.setFormatter(_Plain())
    notes.setLevel(logging.INFO)
    notes.handlers, notes.propagate = [plain], False
