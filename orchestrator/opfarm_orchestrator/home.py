"""Where opfarm keeps its state."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from opfarm_suites.errors import BadInput
from opfarm_worker.machine.environment import setting
from opfarm_worker.machine.home import home_path


def find_home() -> Path:
    """`OPFARM_HOME`, or else the platform's data folder. It exists and is writable on return."""
    # Backends read these two, partly in child processes, where a refusal would only leave a backend out.
    for name in ("OPFARM_BROWSER", "OPFARM_LIBRARY_CACHE"):
        setting(name)
    home = home_path()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Not tempfile: on Windows it answers a refusal by trying two billion other names.
        (scratch := home / f".{secrets.token_hex(8)}").touch()
        scratch.unlink()
    except OSError as error:
        raise BadInput(
            f"cannot keep state in {home}: {error.strerror}. Set OPFARM_HOME to another folder."
        ) from None
    return home


def page_of(home: Path, run_id: str) -> Path:
    """Where a run's HTML report is saved. An imported run's id is a stranger's text, so it is quoted."""
    return home / "reports" / f"{quote(run_id, safe='')[:120]}.html"


def delete_pages(home: Path, run_ids: Iterable[str]) -> None:
    for run_id in run_ids:
        with suppress(OSError):  # There is none, or Windows keeps it while it is open.
            page_of(home, run_id).unlink()


@contextmanager
def only_one(
    home: Path, command: str, advice: str = "A second one needs another OPFARM_HOME."
) -> Iterator[None]:
    try:
        held = FileLock(home / f"{command}.lock").acquire(blocking=False)
    except Timeout:
        raise BadInput(f"`opfarm {command}` is already running in {home}. {advice}") from None
    with held:
        yield
