"""`--notify`: a run's news, sent through Apprise. A URL holds a secret, so none is ever shown or kept."""

import logging
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opfarm_orchestrator.cli import output
from opfarm_results.text import printable, shorten
from opfarm_suites.errors import BadInput

if TYPE_CHECKING:
    from apprise import Apprise

_MOST_LINES = 30
_LINE_LENGTH = 300
_VARIABLE = "env:"
"""It stands before the name of a variable that holds the URL, which so stays out of the list of processes."""
_TALKATIVE = ("apprise", "urllib3", "requests")
"""These log URLs, and parts of them."""


class Recipients:
    """It checks the URLs at once, so that a mistyped one does not wait for a night's run."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._services = [_service(url, number) for number, url in enumerate(urls, 1)]

    def __bool__(self) -> bool:
        return bool(self._services)

    def send(self, title: str, text: str, *, failed: bool) -> None:
        """A notice that fails is noted, and changes neither the run nor its exit status."""
        lines = [shorten(printable(line), _LINE_LENGTH) for line in text.strip().splitlines()]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = [f"And {len(lines) - _MOST_LINES + 1:,} more lines."]
        for number, service in enumerate(self._services, 1):
            kind = "failure" if failed else "warning"
            try:
                sent = bool(service.notify("\n".join(lines), printable(title), kind, body_format="text"))
            except Exception:  # Its message may quote the URL.
                sent = False
            where = f"URL {number} of --notify"
            output.note(f"Sent the news to {where}." if sent else f"The news could not be sent to {where}.")


def _service(url: str, number: int) -> "Apprise":
    from apprise import Apprise

    for name in _TALKATIVE:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    if url.startswith(_VARIABLE):
        url = os.environ.get(url.removeprefix(_VARIABLE), "")
    if not url.strip():
        raise BadInput(
            "--notify is empty, as a missing variable leaves it. Give a URL, or leave the flag out."
        )
    service = Apprise()
    try:
        is_known = service.add(url.strip())
    except Exception:
        is_known = False
    if not is_known:
        raise BadInput(
            f"URL {number} of --notify is not one that Apprise takes. Its scheme names the service, "
            "as in slack://, mailto:// or, for a web hook of your own, jsons://."
        )
    return service
